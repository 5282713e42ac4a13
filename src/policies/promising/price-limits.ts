import type { Copied, Job, Pool, Round, View } from '../../engine/policy.ts';
import { isSafe, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import { fitsWithin } from '../../model/resources.ts';

/** Keeps a job with a deadline out of sites that cost more than the one that its promise was based on. */
export class PriceLimits {
  /** For jobs with no reservation: the pool that they were promised, and until when they may wait for it. */
  private readonly waits = new WeakMap<Job, { readonly pool: Pool; readonly untilMs: number }>();

  copyFrom(original: PriceLimits, copied: Copied): void {
    for (const [job, copy] of copied.jobs) {
      const wait = original.waits.get(job);
      if (wait) this.waits.set(copy, { ...wait, pool: copied.poolOf(wait.pool) });
    }
  }

  /** Lets the job wait for its forecast pool until half its slack is gone. The rest is kept for running elsewhere. */
  waitForCheaperPool(job: Job, expected: ExpectedRun, { nowMs }: View): void {
    const { pool, startMs, waitMs } = expected;
    if (!job.pools.some(({ price }) => price > pool.price) || !isSafe(job, expected)) return;
    const slackMs = job.dueMs - startMs - pool.holdMs(job);
    this.waits.set(job, { pool, untilMs: Math.max(nowMs + 1, startMs - waitMs + slackMs / 2) });
  }

  isWaitingForCheaperPool(job: Job, { nowMs }: View): boolean {
    const wait = this.waits.get(job);
    if (!wait || nowMs >= wait.untilMs) return false;
    const { pool } = wait;
    return (
      job.pools.includes(pool) &&
      fitsWithin(job, pool.capacity) &&
      nowMs + pool.expectedMs(job) <= job.dueMs
    );
  }

  /** The pools where the job may start now. Asks for a round when that will change. */
  poolsFor(job: Job, round: Round): readonly Pool[] {
    if (job.deadlineMs === Infinity || job.pools.length === 1) return job.pools;
    const wait = this.isWaitingForCheaperPool(job, round) ? this.waits.get(job) : undefined;
    if (wait) round.wakeAt(wait.untilMs);
    const reservation = job.reservation;
    const inTime =
      reservation && reservation.startMs + round.firmMs(job, reservation.pool) <= job.deadlineMs;
    const pool = inTime ? reservation.pool : wait?.pool;
    return pool ? job.pools.filter(({ price }) => price <= pool.price) : job.pools;
  }
}

/** Brings forward the pools that are cheaper than the first, and safe for the job's deadline. */
export function cheapestSafeFirst(job: Job, pools: Pool[], { nowMs }: View): Pool[] {
  if (job.deadlineMs === Infinity || pools.length < 2) return pools;
  const cheaper = pools.filter((pool) => {
    if (pool.price >= pools[0]!.price) return false;
    const waitMs = pool.foreignWaitMs(job);
    const startMs = nowMs + waitMs;
    const finishMs = startMs + pool.holdMs(job);
    return isSafe(job, { pool, startMs, finishMs, waitMs, freeCpus: pool.free.cpus });
  });
  if (cheaper.length === 0) return pools;
  return [...new Set([...cheaper.sort((a, b) => a.price - b.price), ...pools])];
}
