import type { Job, Pool, Round, Terms, View } from '../../engine/policy.ts';
import { fitsWithin } from '../../model/resources.ts';

const IN_TURN: Terms = { reason: 'it was first in the queue, and no free pool was quicker' };

/** Of the pools where the job can start now, the one that should finish it first, then the cheapest. */
export function quickestFreePool(
  view: View,
  job: Job,
  allowed?: (pool: Pool) => boolean,
): Pool | undefined {
  let best: Pool | undefined;
  for (const pool of job.pools) {
    if (!view.canStart(job, pool) || (allowed && !allowed(pool))) continue;
    if (!best || comparePools(job, pool, best) < 0) best = pool;
  }
  return best;
}

/** Quicker first, then cheaper, then the site where the job was submitted. */
export function comparePools(job: Job, a: Pool, b: Pool): number {
  return (
    a.expectedMs(job) - b.expectedMs(job) ||
    a.price - b.price ||
    Number(b.site.name === job.origin) - Number(a.site.name === job.origin)
  );
}

/**
 * Starts jobs in queue order until one has to wait, and returns that one. A job whose pools are all
 * down holds nobody up.
 */
export function startInOrder(round: Round): Job | undefined {
  for (let job = round.queue.next(); job; job = round.queue.next(job)) {
    const pool = quickestFreePool(round, job);
    if (pool) round.start(job, pool, IN_TURN);
    else if (hasPoolUp(job)) return job;
  }
  return undefined;
}

function hasPoolUp(job: Job): boolean {
  return job.pools.some((pool) => fitsWithin(job, pool.capacity));
}
