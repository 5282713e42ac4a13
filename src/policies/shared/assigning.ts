import type { Job, Policy, Pool, Round, StartOptions } from '../../engine/policy.ts';
import { runPoolQueue } from './backfill.ts';
import { fitsSomewhereUp, isSoonerElsewhere, poolsUp } from './pool-estimates.ts';

/** The most jobs that a round assigns, to keep it short. The next round comes a millisecond later. */
export const ASSIGNED_PER_ROUND = 1000;

export interface Placement extends StartOptions {
  readonly pool: Pool;
}

/**
 * Picks one of `pools`, which is never empty and has only pools that could hold the job. Returning
 * nothing leaves the job in the grid's queue, and ends the round: no later job passes it.
 */
type Chooser = (job: Job, pools: readonly Pool[], round: Round) => Placement | undefined;

/**
 * A policy that assigns each job to a pool as soon as it is ready, as a grid broker does. Each choice sees
 * the ones before it. Every pool then runs its own queue with EASY backfilling, as a cluster does.
 */
export function assigning(choose: Chooser): Pick<Policy, 'decide'> {
  return {
    decide(round) {
      runPoolQueues(round);
      let bound = 0;
      const next = (after?: Job) => round.queue.next(after, fitsSomewhereUp);
      for (let job = next(); job; job = next(job)) {
        const up = poolsUp(job);
        const pools = up.filter((pool) => !isSoonerElsewhere(job, pool, up, round));
        if (pools.length === 0) continue;
        const placement = choose(job, pools, round);
        if (!placement) break;
        assignAndRun(round, job, placement);
        if (job.phase === 'queued' || ++bound < ASSIGNED_PER_ROUND) continue;
        round.wakeAt(round.nowMs);
        break;
      }
    },
  };
}

/** Puts a job in a pool's queue, by priority unless the placement ranks it, and starts it if it can. */
export function assignAndRun(round: Round, job: Job, placement: Placement): void {
  round.assign(job, placement.pool, { rank: -job.priority, ...placement });
  runPoolQueue(round, placement.pool);
}

export function runPoolQueues(round: Round): void {
  for (const pool of round.pools) runPoolQueue(round, pool);
}
