/** Estimates of a pool's waits and load, for policies that assign jobs to pools ahead of their start. */
import type { Demand, Job, Pool, View } from '../../engine/policy.ts';
import { groupBy } from '../../model/group-by.ts';
import { fitsWithin } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';

/** The job's pools that have enough capacity up to hold it. */
export function poolsUp(job: Job): readonly Pool[] {
  return job.pools.filter((pool) => fitsWithin(job, pool.capacity));
}

export function fitsSomewhereUp(demand: Demand): boolean {
  return demand.pools.some(({ capacity }) => fitsWithin(demand, capacity));
}

/** The CPUs that the job keeps from others like it, where that is most. Nodes can make it more than it asks for. */
export function cpusTakenUp(job: Job): number {
  if (!job.request) return job.cpus;
  const inPool = (pool: Pool) =>
    Math.max(pool.heldBy(job).cpus, pool.size.cpus / pool.mostAtOnce(job));
  return job.pools.reduce((most, pool) => Math.max(most, inPool(pool)), job.cpus);
}

/** Pools by site, in the grid's order. */
export function bySite(pools: readonly Pool[]): Pool[][] {
  return [...groupBy(pools, (pool) => pool.site).values()];
}

/**
 * How long a job that joined the pool's queue now would wait. It is exact for a pool that runs one job at a
 * time. In a larger one, the work ahead is assumed to use all the CPUs with no gaps.
 */
export function waitMs(job: Job, pool: Pool, nowMs: number): number {
  const roomMs = (pool.firstRoom(job, nowMs)?.atMs ?? Infinity) - nowMs;
  return Math.max(0, roomMs, pool.assigned.size > 0 ? pool.backlogMs(nowMs) : 0);
}

/** From now until the job would finish in this pool. */
export function completionMs(job: Job, pool: Pool, nowMs: number): number {
  const ownWaitMs = waitMs(job, pool, nowMs);
  return ownWaitMs + foreignWaitAfter(ownWaitMs, job, pool, nowMs) + pool.holdMs(job);
}

/** The further wait in a foreign queue, for a job that first waits `ownWaitMs` behind our own jobs. */
export function foreignWaitAfter(ownWaitMs: number, job: Job, pool: Pool, nowMs: number): number {
  if (!pool.site.foreignQueue || ownWaitMs === Infinity) return 0;
  return pool.foreignWaitMs(job, { atMs: nowMs + ownWaitMs, freeCpus: pool.free.cpus });
}

/**
 * Whether the job should stay out of a foreign queue, because it would finish sooner by waiting for another
 * of `pools`. A job that would be in time there does not wait for a more expensive site.
 * @param rivals how many more jobs like it would wait for that other pool.
 */
export function isSoonerElsewhere(
  job: Job,
  pool: Pool,
  pools: readonly Pool[],
  { nowMs }: View,
  rivals = 0,
): boolean {
  if (!pool.site.foreignQueue) return false;
  const waits = pool.foreignWaitMs(job) + pool.waitMarginMs(job) > 0;
  if (!waits && nowMs + pool.holdMs(job) <= job.dueMs) return false;
  const cautiousMs = (each: Pool) => completionMs(job, each, nowMs) + each.waitMarginMs(job);
  const thereMs = cautiousMs(pool);
  const inTime = job.dueMs < Infinity && nowMs + thereMs <= job.dueMs;
  return pools.some(
    (other) =>
      !(inTime && other.price > pool.price) &&
      cautiousMs(other) + rivals * other.shareOf(job) * other.holdMs(job) < thereMs,
  );
}

/** CPUs times speed: the work that pools can do in a unit of time. */
export function power(pools: readonly Pool[]): number {
  return totalOf(pools, (pool) => pool.capacity.cpus * pool.speed);
}

/** The time that these pools together need for their running and assigned jobs. */
export function sharedBacklogMs(pools: readonly Pool[], { nowMs }: View): number {
  const work = totalOf(pools, (pool) => pool.backlogMs(nowMs) * power([pool]));
  return work === 0 ? 0 : work / power(pools);
}

export function scoresOf(pools: readonly Pool[], score: (pool: Pool) => number): Map<Pool, number> {
  return new Map(pools.map((pool) => [pool, score(pool)]));
}
