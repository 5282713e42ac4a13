/** The wide distribution that the network starts from, and then learns to correct. */
import { logOddsOf } from '../../methods/log-odds.ts';
import { totalOf } from '../../model/total.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { BINS, waitAt } from './bins.ts';
import { scaled, unscaled } from './job-group.ts';
import type { Situation } from './situation.ts';

/** A wait up to this long is only the time to launch a job, and does not show that the queue is full. */
export const IMMEDIATE_START_MS = 20 * SECOND_MS;
const LAUNCH_MS = SECOND_MS;
/** The usual wait in a full queue of which nothing else is known. */
const FULL_QUEUE_MS = 30 * MINUTE_MS;
/** Few jobs wait for longer than this, unless there are signs of such waits. */
const LONG_WAIT_MS = 2 * DAY_MS;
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
    hazards[bin] = logOddsOf(
      Math.max(LEAST_HAZARD, Math.min(1 - LEAST_HAZARD, 1 - after / before)),
    );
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
  const usualMs = usualWaitMs(situation);
  const byLimits = (ms: number) =>
    turnMs === 0 || hidesOthers
      ? 1
      : NOT_OVERTAKEN * longerThan(ms, turnMs, 4) +
        (1 - NOT_OVERTAKEN) * longerThan(ms, 4 * turnMs, 1);
  return (ms) =>
    longerThan(ms, usualMs, 0.6) *
    longerThan(ms, Math.max(LONG_WAIT_MS, 4 * usualMs), 1.5) *
    byLimits(ms);
}

function usualWaitMs(situation: Situation): number {
  const { all, groups, ownSmaller, othersWaitMs, likelyTurnMs } = situation;
  const pastMs = [othersWaitMs, unscaled(groups.all.past.slowWait)];
  // The present jobs can only show that the wait is longer. Where their limits make it short, those bound it.
  const presentMs = [all.oldestMs, likelyTurnMs];
  const longMs = [
    FULL_QUEUE_MS,
    ...pastMs.filter((ms) => ms > IMMEDIATE_START_MS),
    ...presentMs.filter((ms) => ms > FULL_QUEUE_MS && ms < Infinity),
  ];
  return Math.max(unscaled(totalOf(longMs, scaled) / longMs.length), ownSmaller.oldestMs);
}

/** The tail of a log-logistic distribution. */
function longerThan(ms: number, medianMs: number, sharpness: number): number {
  return 1 / (1 + (ms / medianMs) ** sharpness);
}
