/** The wide distribution that the network starts from, and then learns to correct. */
import { clamp } from '../../model/clamp.ts';
import { logOddsOf } from '../../methods/log-odds.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { BINS, IMMEDIATE_START_MS, waitAt } from './bins.ts';
import { scaled, unscaled } from './job-group.ts';
import type { Situation } from './situation.ts';

const LAUNCH_MS = SECOND_MS;
/** In a full queue of which nothing else is known: the usual wait, and one that few jobs exceed. */
const FULL_QUEUE = { usualMs: 30 * MINUTE_MS, longMs: 2 * DAY_MS };
/** Those count as much as this many waits that were seen, and a partner's word as much as that many. */
const WORTH = { fullQueue: 30, partner: 100 };
/** Few jobs wait longer than this many times the longest that there are signs of. */
const LONG_FACTOR = 6;
/** The share of waiting jobs that start by about when the limits of those ahead say. The rest are overtaken. */
const NOT_OVERTAKEN = 0.7;
/** No hazard is taken to be nearer than this to 0 or 1, so that examples can soon move it. */
const LEAST_HAZARD = 0.01;

/** The hazard of each bin, as log odds. */
export function firstGuess(situation: Situation): Float64Array {
  const atOnce = chanceAtOnce(situation);
  const ifQueued = queuedLongerThan(situation);
  const hazards = new Float64Array(BINS);
  for (let bin = 0, before = 1; bin < BINS; bin++) {
    const endMs = waitAt(bin + 1);
    const after = atOnce * longerThan(endMs, LAUNCH_MS, 2) + (1 - atOnce) * ifQueued(endMs);
    hazards[bin] = logOddsOf(clamp(1 - after / before, LEAST_HAZARD, 1 - LEAST_HAZARD));
    before = after;
  }
  return hazards;
}

function chanceAtOnce(situation: Situation): number {
  const { request, cpus, idleCpus, competing, ownSmaller, hidesOthers, othersWaitMs } = situation;
  // Idle CPUs are of no use while the site holds the user's jobs back, as it does at an account's limit.
  if (request.cpus > idleCpus || ownSmaller.oldestMs > IMMEDIATE_START_MS) return 0.03;
  if (request.cpus + competing.cpus > idleCpus) return situation.turnMs === 0 ? 0.6 : 0.1;
  // A few idle CPUs in a busy pool may be scattered, or saved for a job that cannot be seen.
  const busy = Math.max(0, 1 - (2 * idleCpus) / cpus);
  return 0.997 - (hidesOthers || othersWaitMs > 0 ? 0.6 : 0.3) * busy ** 2;
}

/** For a job that does not start at once, the chance that it waits for longer than some time. */
function queuedLongerThan(situation: Situation): (ms: number) => number {
  const { turnMs, hidesOthers } = situation;
  const { usualMs, longMs } = scaleOf(situation);
  const byLimits = (ms: number) =>
    turnMs === 0 || hidesOthers
      ? 1
      : NOT_OVERTAKEN * longerThan(ms, turnMs, 4) +
        (1 - NOT_OVERTAKEN) * longerThan(ms, 4 * turnMs, 1);
  return (ms) => longerThan(ms, usualMs, 0.6) * longerThan(ms, longMs, 1.5) * byLimits(ms);
}

/** It moves from that of any full queue to this one's, as its jobs are seen to wait. */
function scaleOf({ all, groups, ownSmaller, othersWaitMs, likelyTurnMs }: Situation) {
  const { queued, queuedWait, longestWait } = groups.all.past;
  const seen = queued + (othersWaitMs > 0 ? WORTH.partner : 0);
  const unknown = WORTH.fullQueue / (WORTH.fullQueue + seen);
  const between = (seenMs: number, assumedMs: number) =>
    unscaled(unknown * scaled(assumedMs) + (1 - unknown) * scaled(seenMs));
  const pastMs = Math.max(othersWaitMs, unscaled(queuedWait), IMMEDIATE_START_MS);
  const turnMs = likelyTurnMs < Infinity ? likelyTurnMs : 0;
  const fromPastMs = between(pastMs, FULL_QUEUE.usualMs);
  // The present jobs can only show that the wait is longer. Where their limits make it short, those bound it.
  const presentMs = Math.max(fromPastMs, all.oldestMs, turnMs);
  const usualMs = Math.max(Math.sqrt(fromPastMs * presentMs), ownSmaller.oldestMs, turnMs / 2);
  const longMs = Math.max(
    between(LONG_FACTOR * pastMs, FULL_QUEUE.longMs),
    LONG_FACTOR * Math.max(presentMs, usualMs, unscaled(longestWait) / 2),
  );
  return { usualMs, longMs };
}

/** The tail of a log-logistic distribution. */
function longerThan(ms: number, medianMs: number, sharpness: number): number {
  return 1 / (1 + (ms / medianMs) ** sharpness);
}
