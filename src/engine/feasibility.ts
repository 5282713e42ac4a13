import { groupBy } from '../model/group-by.ts';
import { formatDuration } from '../model/units.ts';
import { some } from '../model/words.ts';
import type { Entry } from './entry.ts';
import { never, overBudget, whyIneligible, withinBudget } from './filters.ts';
import type { Refusal } from './policy.ts';
import type { PoolState } from './pool.ts';

/** Why a job fits no pool, with the pools grouped by their reason. */
export function whyNoPool(job: Entry, pools: readonly PoolState[]): Refusal {
  const refused = pools.map((pool) => ({ pool, ...whyIneligible(job, pool)! }));
  const reasons = [...groupBy(refused, ({ reason }) => reason)].map(
    ([reason, group]) =>
      `${some(
        group.map(({ pool }) => pool.label),
        3,
      )}: ${reason}`,
  );
  return never([...new Set(refused.map(({ by }) => by))].join(', '), some(reasons, 4, '; '));
}

/** Why a job's limit rules out its deadline or its budget, even on an idle grid. */
export function whyHopeless(job: Entry, nowMs: number): Refusal | undefined {
  if (job.deadlineMs <= nowMs) return never('deadline', 'the deadline has passed');
  if (job.limitMs === Infinity) return undefined;
  const least = (measure: (pool: PoolState) => number) =>
    job.pools.reduce((best, pool) => Math.min(best, measure(pool)), Infinity);

  const cost = least((pool) => pool.expectedCost(job));
  if (!withinBudget(cost, job.budget)) return overBudget(cost, job.budget);
  const quickestMs = least((pool) => pool.expectedMs(job));
  if (nowMs + quickestMs <= job.deadlineMs) return undefined;
  return never(
    'deadline',
    `the job may take ${formatDuration(quickestMs)}, and its deadline is in ${formatDuration(job.deadlineMs - nowMs)}`,
  );
}

/** Why jobs that could each meet their deadline cannot all do so, even with the grid to themselves. */
export function whyTooMuchWork(all: readonly Entry[], nowMs: number): Refusal | undefined {
  const jobs = all.filter((job) => job.limitMs < Infinity && job.deadlineMs < Infinity);
  if (jobs.length < 2) return undefined;
  const pools = new Set([...new Set(jobs.map((job) => job.pools))].flat());
  const power = [...pools].reduce((sum, pool) => sum + pool.size.cpus * pool.speed, 0);
  const neededMs = jobs.reduce((sum, job) => sum + job.cpus * job.limitMs, 0) / power;
  const leftMs = jobs.reduce((latest, job) => Math.max(latest, job.deadlineMs), nowMs) - nowMs;
  if (neededMs <= leftMs) return undefined;
  return never(
    'deadline',
    `together the tasks may take ${formatDuration(neededMs)}, and the deadline is in ${formatDuration(leftMs)}`,
  );
}
