import type { Job, Pool } from '../engine/policy.ts';
import { minimumCompletionTime } from '../methods/assignment/greedy.ts';
import { leastBy } from '../methods/least.ts';
import { HOUR_MS, SECOND_MS } from '../model/units.ts';
import type { PolicyDefinition } from './definition.ts';
import { byDeadline } from './edf.ts';
import { choice } from './parameters.ts';
import { assigning, type Placement } from './shared/assigning.ts';
import { completionMs, scoresOf } from './shared/pool-estimates.ts';

const parameters = {
  loneBidder: choice("What a site with no rival is paid: the job's budget, or its own bid.", [
    'budget',
    'bid',
  ]),
};

export const auction: PolicyDefinition<typeof parameters> = {
  name: 'auction',
  description:
    'Sites that can meet the deadline bid their cost. The lowest wins, at the second price.',
  parameters,
  // A matrix has no prices, so all bids tie and the earliest finish wins.
  plan: minimumCompletionTime,
  create: ({ loneBidder }) => ({
    order: byDeadline,
    ...assigning((job, pools, { nowMs }) => holdAuction(job, pools, nowMs, loneBidder)),
  }),
};

/** A reverse Vickrey auction. The winner's pay does not depend on its bid, so honest bids are best. */
export function holdAuction(
  job: Job,
  pools: readonly Pool[],
  nowMs: number,
  loneBidder: 'budget' | 'bid',
): Placement {
  const finishMs = scoresOf(pools, (pool) => nowMs + completionMs(job, pool, nowMs));
  const bidders = pools.filter((pool) => finishMs.get(pool)! <= job.dueMs);
  const bids = scoresOf(bidders, (pool) => pool.expectedCost(job));
  const lowest = (among: readonly Pool[]) =>
    leastBy(among, (pool) => [bids.get(pool) ?? 0, finishMs.get(pool)!]);
  const winner = lowest(bidders);
  if (!winner) {
    return {
      pool: lowest(pools)!,
      scores: scoresOf(pools, (pool) => (finishMs.get(pool)! - nowMs) / SECOND_MS),
      reason:
        'no pool could bid for its deadline, so it goes where it should finish first; a score is the seconds until it would',
    };
  }

  // The second price comes from another site, since the pools of one site have the same owner.
  const rival = lowest(bidders.filter((pool) => pool.site !== winner.site));
  const reserve = reservePrice(job, winner);
  const asked = rival
    ? bids.get(rival)! / winner.expectedCost(job, 1)
    : loneBidder === 'budget' && reserve < Infinity
      ? reserve
      : winner.price;
  const price = Math.max(winner.price, Math.min(asked, reserve));
  return {
    pool: winner,
    price,
    scores: bids,
    reason: `it bid lowest${rival ? '' : ', with no rival site'}, and is paid ${Number(price.toPrecision(4))} a CPU-hour; a score is a bid`,
  };
}

/** The highest price at which the budget still covers the job's whole limit. */
function reservePrice(job: Job, pool: Pool): number {
  const { budget, limitMs } = job;
  const { speed, price } = pool;
  if (budget === Infinity) return Infinity;
  // With no limit, a higher price would only stop the job sooner.
  if (limitMs === Infinity) return price;
  // A slow pool stretches the limit. Rounding it up keeps the price within the budget.
  return budget / ((pool.chargedCpus(job) * Math.ceil(limitMs / Math.min(1, speed))) / HOUR_MS);
}
