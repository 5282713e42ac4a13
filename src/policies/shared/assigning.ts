import type { Job, Policy, Pool, Round, Terms } from '../../engine/policy.ts';
import { runPoolQueue } from './backfill.ts';
import { isOutpaced, poolsUp } from './forecast.ts';

export interface Placement extends Terms {
  readonly pool: Pool;
}

/**
 * Picks one of `pools`, which is never empty and has only pools that could hold the job. Returning
 * nothing leaves the job in the grid's queue, and ends the round: no later job passes it.
 */
export type Chooser = (job: Job, pools: readonly Pool[], round: Round) => Placement | undefined;

/**
 * A policy that binds each job to a pool as soon as it is ready, as a grid broker does. Each choice
 * sees the ones before it. Every pool then runs its own queue with EASY backfilling, as a cluster does.
 */
export function assigning(choose: Chooser): Pick<Policy, 'decide'> {
  return {
    decide(round) {
      runPoolQueues(round);
      for (let job = round.queue.next(); job; job = round.queue.next(job)) {
        const up = poolsUp(job);
        const pools = up.filter((pool) => !isOutpaced(job, pool, up, round));
        if (pools.length === 0) continue;
        const placement = choose(job, pools, round);
        if (!placement) break;
        bind(round, job, placement);
      }
    },
  };
}

/** Puts a job in a pool's queue, by priority unless the placement ranks it, and starts it if it can. */
export function bind(round: Round, job: Job, placement: Placement): void {
  round.assign(job, placement.pool, { rank: -job.priority, ...placement });
  runPoolQueue(round, placement.pool);
}

export function runPoolQueues(round: Round): void {
  for (const pool of round.pools) runPoolQueue(round, pool);
}
