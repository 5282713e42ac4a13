import { groupBy } from '../../model/group-by.ts';
import { fitsWithin } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { formatDuration } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import type { Entry } from '../state/entry.ts';
import { never, notYet, overBudget, whyIneligible, withinBudget } from './filters.ts';
import type { Refusal } from '../policy.ts';
import type { PoolState } from '../state/pool.ts';

/** Why a job fits no pool, with the pools grouped by their reason. */
export function whyNoPool(job: Entry, pools: readonly PoolState[]): Refusal | undefined {
  if (job.pools.length > 0) return undefined;
  const refused = pools.map((pool) => ({ pool, ...whyIneligible(job, pool)! }));
  const reasons = [...groupBy(refused, ({ reason }) => reason)].map(([reason, group]) => {
    const labels = group.map(({ pool }) => pool.label);
    return `${listSome(labels, 3)}: ${reason}`;
  });
  return never([...new Set(refused.map(({ by }) => by))].join(', '), listSome(reasons, 4, '; '));
}

/** Refuses a job whose deadline has passed, or whose budget is too small for its cheapest pool. */
export function whyImpossible(job: Entry, nowMs: number): Refusal | undefined {
  if (job.deadlineMs <= nowMs) return never('deadline', 'the deadline has passed');
  if (job.limitMs === Infinity) return undefined;
  const cost = leastOverPools(job, (pool) => pool.expectedCost(job));
  return withinBudget(cost, job.budget) ? undefined : overBudget(cost, job.budget);
}

/** Refuses a deadline if all the job's pools are down, since it is unknown when one will be back. */
export function whyAllDown(job: Entry): Refusal | undefined {
  if (job.deadlineMs === Infinity || job.pools.some((pool) => fitsWithin(job, pool.capacity)))
    return undefined;
  const labels = job.pools.map((pool) => pool.label);
  return notYet(
    'deadline',
    `every pool that could run the job is faulty, down or drained: ${listSome(labels, 3)}`,
  );
}

/** Why jobs that ran to their limits would miss their deadlines, even on an idle grid. */
export function whyTooLong(jobs: readonly Entry[], nowMs: number): Refusal | undefined {
  for (const job of jobs) {
    const quickestMs = leastOverPools(job, (pool) => pool.expectedMs(job));
    if (job.limitMs === Infinity || nowMs + quickestMs <= job.deadlineMs) continue;
    const left = formatDuration(job.deadlineMs - nowMs);
    if (quickestMs === job.limitMs)
      return never(
        'deadline',
        `its limit of ${formatDuration(quickestMs)} is longer than the ${left} to its deadline`,
      );
    const queued = leastOverPools(job, (pool) => pool.holdMs(job)) < quickestMs;
    return (queued ? notYet : never)(
      'deadline',
      `at its limit the job may take ${formatDuration(quickestMs)}${queued ? " with the wait in its site's queue" : ''}, and its deadline is in ${left}`,
    );
  }
  return whyTooMuchWork(jobs, nowMs);
}

function leastOverPools(job: Entry, measure: (pool: PoolState) => number): number {
  return job.pools.reduce((least, pool) => Math.min(least, measure(pool)), Infinity);
}

/** Why jobs that could each meet their deadline cannot all do so, even with the grid to themselves. */
function whyTooMuchWork(all: readonly Entry[], nowMs: number): Refusal | undefined {
  const jobs = all.filter((job) => job.limitMs < Infinity && job.deadlineMs < Infinity);
  if (jobs.length < 2) return undefined;
  const pools = new Set([...new Set(jobs.map((job) => job.pools))].flat());
  const power = totalOf([...pools], (pool) => pool.size.cpus * pool.speed);
  const neededMs =
    totalOf(jobs, (job) => leastOverPools(job, (pool) => pool.heldBy(job).cpus) * job.limitMs) /
    power;
  const leftMs = jobs.reduce((latest, job) => Math.max(latest, job.deadlineMs), nowMs) - nowMs;
  if (neededMs <= leftMs) return undefined;
  return never(
    'deadline',
    `together the tasks may take ${formatDuration(neededMs)} at their limits, and the deadline is in ${formatDuration(leftMs)}`,
  );
}
