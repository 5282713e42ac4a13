/**
 * A pending run holds its CPUs in our count, and none at the site. Where the site would start a narrower job of
 * ours in the meantime, that job is handed over although the count has no room for it.
 */
import { MINUTE_MS } from '../../model/units.ts';
import type { Demand, Job, Pool } from '../policy.ts';
import { asEntry, assignedOptions } from './entry.ts';
import type { PoolState } from './pool.ts';
import type { State } from './state.ts';

/** The longest usual wait that counts as being backfilled. Slurm looks for such jobs twice a minute. */
const BACKFILLED_MS = MINUTE_MS;
/** How many jobs that fit may be turned down in one pool before a round gives up. */
const MOST_MISSES = 20;

/** @param freeCpus what our other jobs leave of the pool at present. */
export function canBackfill(job: Job, pool: PoolState, freeCpus: number): boolean {
  const { foreign, handoverNow } = pool;
  if (!foreign || job.reservation || job.firm || !fitsBeside(job, pool, freeCpus)) return false;
  return (
    !hasBetterPool(job, pool) &&
    pool.withinQuotas(job) &&
    foreign.waitMs(job, { ...handoverNow, freeCpus }) <= BACKFILLED_MS &&
    hasNodesBeside(job, pool)
  );
}

/** The policy may be keeping the job for a cheaper pool, or for a quicker one that its deadline needs. */
export function hasBetterPool(job: Job, pool: PoolState): boolean {
  const isLate = pool.handoverNow.atMs + BACKFILLED_MS + pool.holdMs(job) > job.dueMs;
  return job.pools.some(
    (other: Pool) => other.price < pool.price || (isLate && other.holdMs(job) < pool.holdMs(job)),
  );
}

/** Call it after the policy, whose own starts come first. */
export function startBackfilled(state: State): void {
  for (const pool of state.pools) {
    if (!pool.foreign?.pending.size || state.promisesFirst) continue;
    const fits = (demand: Demand) =>
      demand.pools.includes(pool) && fitsBeside(demand, pool, pool.free.cpus);
    let misses = 0;
    for (const queue of [pool.assigned, state.queue]) {
      let job = queue.next(undefined, fits);
      for (; job && misses < MOST_MISSES; job = queue.next(job, fits)) {
        // One that has room was left waiting on purpose.
        if (pool.hasRoomFor(job) || !canBackfill(job, pool, pool.free.cpus)) misses++;
        else
          state.start(asEntry(job), pool, {
            ...assignedOptions(asEntry(job), pool),
            reason: 'the site can start it while wider jobs of ours wait there',
          });
      }
    }
  }
}

/** Whether nodes have room for the job, leaving out the wider runs that are pending. */
function hasNodesBeside(job: Job, pool: PoolState): boolean {
  const fit = pool.fitOf(job);
  if (!fit?.needsPlacing) return true;
  const wider = [...pool.foreign!.pending].filter(({ held }) => held.cpus > fit.held.cpus);
  return fit.place([pool.nodeUse.without(wider)]) !== undefined;
}

function fitsBeside(demand: Demand, pool: PoolState, freeCpus: number): boolean {
  const { cpus, gpus, memoryBytes } = pool.heldBy(demand);
  const lent = pool.foreign!.lentTo(cpus);
  return (
    lent.cpus > 0 &&
    cpus <= Math.min(pool.capacity.cpus, freeCpus + lent.cpus) &&
    memoryBytes <= pool.free.memoryBytes + lent.memoryBytes &&
    gpus <= Math.max(0, pool.free.gpus)
  );
}
