import { wholeMs } from '../../model/units.ts';
import type { Handover, Job, Policy, Pool, Run } from '../policy.ts';
import type { Timeline } from '../reservations/timeline.ts';
import type { QuotaPlan } from './quota-plan.ts';

/** The least probability at which a deadline counts as safe without a reservation. */
export const SAFE_CHANCE = 0.99;

/** A job's run time on a pool of speed 1, given that it has already run for `ranMs` at that speed. */
export type Predictor = (job: Job, ranMs?: number) => number;

/** The policy's own predictions, or else each job's estimate. */
export function predictorOf(policy: Policy): Predictor {
  return (job, ranMs) => policy.predictMs?.(job, ranMs) ?? job.estimateMs;
}

/** Where and when a job should run. */
export interface ExpectedRun {
  readonly pool: Pool;
  readonly startMs: number;
  readonly finishMs: number;
  /** How much of the time until `startMs` is spent in a foreign queue. */
  readonly waitMs: number;
  /** What our other jobs leave of the pool when this one is handed to it. */
  readonly freeCpus: number;
}

export function handoverOf({ startMs, waitMs, freeCpus }: ExpectedRun): Handover {
  return { atMs: startMs - waitMs, freeCpus };
}

/** For how long a job with this run time at speed 1 holds its CPUs. */
export function holdMs(job: Job, pool: Pool, predictedMs: number): number {
  return (
    pool.usualLaunchMs +
    pool.usualOverheadMs +
    pool.transferMs(job) +
    wholeMs(predictedMs / pool.speed)
  );
}

/** The job's first fit in a pool's timeline, from `fromMs` on. */
export function expectedInPool(
  job: Job,
  pool: Pool,
  timeline: Timeline,
  quotas: QuotaPlan,
  predictedMs: number,
  fromMs: number,
): ExpectedRun | undefined {
  const durationMs = holdMs(job, pool, predictedMs);
  const isBackfilled =
    pool.site.foreignQueue &&
    pool.canBackfill(job, { atMs: fromMs, freeCpus: timeline.cpusAt(fromMs) }) &&
    pool.drawsOf(job).every(({ quota, amount }) => amount <= quotas.leftAt(quota, pool, fromMs));
  const handedMs = isBackfilled
    ? fromMs
    : quotas.earlyStart(job, pool, timeline, durationMs, fromMs);
  if (handedMs === Infinity) return undefined;
  const freeCpus = timeline.cpusAt(handedMs);
  const waitMs = pool.foreignWaitMs(job, { atMs: handedMs, freeCpus });
  const startMs = handedMs + waitMs;
  return { pool, startMs, finishMs: startMs + durationMs, waitMs, freeCpus };
}

/** How long a run's command has run so far, at speed 1. */
export function ranMs(run: Run, nowMs: number): number {
  const { pool } = run;
  return Math.max(0, nowMs - pool.beginMs(run) - pool.usualOverheadMs) * pool.speed;
}

/** The times of a started job. One that has passed its prediction is given as long again, within its limit. */
export function expectedOfRun(run: Run, predictMs: Predictor, nowMs: number): ExpectedRun {
  const { job, pool, firmEndMs } = run;
  const predictedMs = Math.min(predictMs(job, ranMs(run, nowMs)), run.allowedMs * pool.speed);
  const beginMs = pool.beginMs(run);
  const startMs = run.pending ? beginMs : run.startMs;
  const predictedEndMs = beginMs + wholeMs(predictedMs / pool.speed) + pool.usualOverheadMs;
  // One that has reached its limit is about to end, though more time is allowed for that.
  const lastMs = Math.min(firmEndMs, beginMs + run.allowedMs);
  const endMs = predictedEndMs > nowMs ? predictedEndMs : Math.min(lastMs, 2 * nowMs - startMs);
  return { pool, startMs, finishMs: Math.max(nowMs + 1, endMs), waitMs: 0, freeCpus: 0 };
}

export function movedTo(expected: ExpectedRun, startMs: number): ExpectedRun {
  return { ...expected, startMs, finishMs: startMs + expected.finishMs - expected.startMs };
}

/** The job's finish as pools are compared, which allows for the uncertainty of a wait in a foreign queue. */
export function comparedFinishMs(job: Job, expected: ExpectedRun): number {
  const { pool, finishMs } = expected;
  if (!pool.site.foreignQueue) return finishMs;
  return finishMs + pool.waitMarginMs(job, handoverOf(expected));
}

/** The chance that any wait in a foreign queue leaves `neededMs` before the job is due. */
function chanceInTime(job: Job, expected: ExpectedRun, neededMs: number): number {
  const handover = handoverOf(expected);
  return expected.pool.chanceWithin(job, job.dueMs - handover.atMs - neededMs, handover);
}

/** Whether the job should be in time even if it runs to its limit, or for longer than predicted. */
export function isSafe(job: Job, expected: ExpectedRun): boolean {
  const { pool, startMs, finishMs } = expected;
  const neededMs = Math.max(pool.holdMs(job), finishMs - startMs);
  return chanceInTime(job, expected, neededMs) >= SAFE_CHANCE;
}
