import { wholeMs } from '../../model/units.ts';
import type { Job, Pool } from '../policy.ts';

/** The odds from which a deadline counts as safe without a reservation. */
export const SAFE_CHANCE = 0.99;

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

/** For how long a job with this run time at speed 1 holds its CPUs. */
export function holdMs(job: Job, pool: Pool, predictedMs: number): number {
  return pool.overheadMs + pool.transferMs(job) + wholeMs(predictedMs / pool.speed);
}

/** The chance that any wait in a foreign queue leaves `neededMs` before the job is due. */
export function chanceInTime(job: Job, expected: ExpectedRun, neededMs: number): number {
  const { pool, startMs, waitMs, freeCpus } = expected;
  return pool.chanceWithin(job, job.dueMs - (startMs - waitMs) - neededMs, freeCpus);
}

/** Whether the job should be in time even if it runs to its limit, or for longer than predicted. */
export function isSafe(job: Job, expected: ExpectedRun): boolean {
  const { pool, startMs, finishMs } = expected;
  const neededMs = Math.max(pool.holdMs(job), finishMs - startMs);
  return chanceInTime(job, expected, neededMs) >= SAFE_CHANCE;
}
