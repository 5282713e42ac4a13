/** The wide distribution that the network starts from, and then learns to correct. */
import { logOddsOf } from '../../methods/log-odds.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { BINS, waitAt } from './bins.ts';
import { scaled } from './job-group.ts';
import type { Situation } from './situation.ts';

/** A wait up to this long is only the time to launch a job, and does not show that the queue is full. */
export const IMMEDIATE_START_MS = 20 * SECOND_MS;
const LAUNCH_MS = SECOND_MS;
/** The usual wait in a full queue of which nothing else is known. */
const FULL_QUEUE_MS = 30 * MINUTE_MS;
/** No hazard is taken to be nearer than this to 0 or 1, so that examples can soon move it. */
const LEAST_HAZARD = 0.01;

/** The hazard of each bin, as log odds. */
export function firstGuess(situation: Situation): Float64Array {
  const atOnce = chanceAtOnce(situation);
  const usualMs = usualWaitMs(situation);
  const { turnMs, hidesOthers } = situation;
  // Limits bound the wait, unless jobs that come later or cannot be seen go first.
  const bounded = turnMs > 0 && !hidesOthers ? 0.8 : 0;
  const stillWaiting = (ms: number) =>
    atOnce * longerThan(ms, LAUNCH_MS, 1.5) +
    (1 - atOnce) *
      longerThan(ms, usualMs, 0.7) *
      (1 - bounded + bounded * longerThan(ms, turnMs, 4));
  const hazards = new Float64Array(BINS);
  for (let bin = 0, before = 1; bin < BINS; bin++) {
    const after = stillWaiting(waitAt(bin + 1));
    hazards[bin] = logOddsOf(
      Math.max(LEAST_HAZARD, Math.min(1 - LEAST_HAZARD, 1 - after / before)),
    );
    before = after;
  }
  return hazards;
}

function chanceAtOnce(situation: Situation): number {
  const { request, cpus, idleCpus, competing, ownSmaller, hidesOthers } = situation;
  // Idle CPUs are of no use while the site holds the user's jobs back, as it does at an account's limit.
  if (request.cpus > idleCpus || ownSmaller.oldestMs > IMMEDIATE_START_MS) return 0.03;
  if (request.cpus + competing.cpus > idleCpus)
    return situation.canBackfill && competing.oldestMs > 0 ? 0.7 : 0.1;
  // A few idle CPUs in a busy pool may be scattered, or saved for a job that cannot be seen.
  const busy = Math.max(0, 1 - (2 * idleCpus) / cpus);
  return 0.99 - (hidesOthers ? 0.6 : 0.2) * busy ** 2;
}

function usualWaitMs({ all, groups, ownSmaller, othersWaitMs }: Situation): number {
  const signs = [
    FULL_QUEUE_MS,
    othersWaitMs,
    all.oldestMs,
    Math.expm1(groups.all.waits.slow) * MINUTE_MS,
  ].filter((ms) => ms > IMMEDIATE_START_MS);
  const mean = signs.reduce((sum, ms) => sum + scaled(ms), 0) / signs.length;
  return Math.max(Math.expm1(mean) * MINUTE_MS, ownSmaller.oldestMs);
}

/** The tail of a log-logistic distribution. */
function longerThan(ms: number, medianMs: number, sharpness: number): number {
  return 1 / (1 + (ms / medianMs) ** sharpness);
}
