import type { Job, Pool, Rationale, Round, View } from '../../engine/policy.ts';
import { fitsSomewhereUp, isSoonerElsewhere } from './pool-estimates.ts';

/** How a policy picks among the pools that have room for a job now, and how it explains the choice. */
export interface PoolRule {
  /** @param free not empty. */
  choose(job: Job, free: readonly Pool[]): Pool;
  describe(job: Job): Rationale;
}

const QUICKEST_REASON = { reason: 'no pool with room was quicker' };

export const QUICKEST: PoolRule = {
  choose: (job, free) =>
    free.reduce((best, pool) => (comparePools(job, pool, best) < 0 ? pool : best)),
  describe: () => QUICKEST_REASON,
};

/** The rule's choice among the pools where the job can start now. */
export function freePool(
  view: View,
  job: Job,
  rule: PoolRule,
  allowed?: (pool: Pool) => boolean,
): Pool | undefined {
  let free: Pool[] | undefined;
  for (const pool of job.pools) {
    if (!view.canStart(job, pool) || (allowed && !allowed(pool))) continue;
    if (isSoonerElsewhere(job, pool, job.pools, view, view.queue.size - 1)) continue;
    // A push onto an empty array makes room for seventeen.
    if (free) free.push(pool);
    else free = [pool];
  }
  return free && rule.choose(job, free);
}

/** From a start in the pool to the job's end, as pools are compared. */
export function comparedMs(job: Job, pool: Pool): number {
  return pool.expectedMs(job) + pool.waitMarginMs(job);
}

/** Quicker first, then cheaper, then the site where the job was submitted. */
export function comparePools(job: Job, a: Pool, b: Pool): number {
  return (
    comparedMs(job, a) - comparedMs(job, b) ||
    a.price - b.price ||
    Number(b.site.name === job.origin) - Number(a.site.name === job.origin)
  );
}

/**
 * Starts jobs in queue order until one has to wait, and returns that one. A job whose pools are all
 * down holds nobody up.
 */
export function startInOrder(round: Round, rule = QUICKEST): Job | undefined {
  for (let job = round.queue.next(); job; job = round.queue.next(job)) {
    const pool = freePool(round, job, rule);
    if (pool) round.start(job, pool, rule.describe(job));
    else if (fitsSomewhereUp(job)) return job;
  }
  return undefined;
}
