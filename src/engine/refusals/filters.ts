import { needsItsNodes } from '../../model/job.ts';
import { fitsWithin } from '../../model/resources.ts';
import { formatDuration } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { Entry } from '../state/entry.ts';
import type { Refusal } from '../policy.ts';
import type { PoolState } from '../state/pool.ts';
import { describeQuota, USER_CAP } from '../state/quotas.ts';
import { shortfall, whyNoLayout, whyNoSuchNode, whyTooMuchIsGiven } from './nodes.ts';

/** The first reason that the job can never run in the pool, however long it waits. */
function failedFilter(job: Entry, pool: PoolState): Filter | undefined {
  const { allow, maxCpusPerUser, totalsOnly } = pool.rules;
  if (job.site !== undefined && job.site !== pool.site.name) return 'site';
  if (allow && !isAllowed(job, allow)) return 'access';
  if (job.barred.length > 0 && barFrom(job, pool) !== undefined) return 'barred';
  if (!fitsWithin(job, pool.size)) return 'size';
  const fit = pool.fitOf(job);
  if (fit && totalsOnly && needsItsNodes({ ...fit.request.asked, gpus: job.gpus }))
    return 'release';
  if (fit && !fit.isPossible)
    return whyNoSuchNode(fit.request, pool.nodes, pool.spec) ? 'features' : 'node';
  if (fit && !fitsWithin(fit.heldWhenIdle, pool.size)) return 'size';
  if (!fit && job.features.length > 0 && missingFeatures(job, pool).length > 0) return 'features';
  if (outlasts(job, pool)) return 'time';
  if ((fit?.held ?? job).cpus > (maxCpusPerUser ?? Infinity)) return 'user-cap';
  if (job.budget !== Infinity && !(pool.affordableMs(job) > 0)) return 'budget';
  return undefined;
}

type Filter = keyof typeof REASONS;

const REASONS = {
  site: (job) => `the job asks for the site ${job.site ?? ''}`,
  access: (job) => `the site's allow list lacks ${job.user || 'this user'}`,
  barred: (job, pool) => barFrom(job, pool) ?? '',
  size: (job, pool) =>
    fitsWithin(job, pool.size)
      ? `on the nodes that it would hold, ${shortfall(pool.fitOf(job)!.heldWhenIdle, pool.size, 'the pool has')}`
      : shortfall(job, pool.size, 'the pool has'),
  node: (job, pool) =>
    whyTooMuchIsGiven(pool.fitOf(job)!, pool.nodes) ??
    whyNoLayout(pool.fitOf(job)!.request, pool.nodes, pool.spec),
  features: (job, pool) =>
    job.request
      ? whyNoSuchNode(job.request, pool.nodes, pool.spec)!
      : `the pool lacks the feature ${missingFeatures(job, pool).join(', ')}`,
  release: () =>
    "the partner's release of Gridlark cannot honour a GPU type, a constraint, whole nodes or a number of nodes",
  time: (job, pool) =>
    `the job needs ${formatDuration(pool.enforcedLimitMs(job))}, and the pool allows ${formatDuration(pool.maxTimeMs(job))}`,
  'user-cap': (job, pool) =>
    `the job needs ${plural(pool.heldBy(job).cpus, 'CPU')}, and the pool allows a user ${pool.spec.maxCpusPerUser ?? 0}`,
  budget: () => "the job's budget buys no time at this site's price",
} satisfies Record<string, (job: Entry, pool: PoolState) => string>;

/** Whether the allow list names the user or one of their groups. An entry with `@` never matches a user name. */
function isAllowed({ user, groups }: Entry, allow: readonly string[]): boolean {
  return allow.some((name) =>
    name.startsWith('@') ? groups.includes(name.slice(1)) : name === user,
  );
}

function outlasts(job: Entry, pool: PoolState): boolean {
  const maxTimeMs = pool.maxTimeMs(job);
  return maxTimeMs < Infinity && job.limitMs < Infinity && pool.enforcedLimitMs(job) > maxTimeMs;
}

function barFrom({ barred }: Entry, pool: PoolState, lastResort = false): string | undefined {
  return barred.find(
    (bar) =>
      bar.site === pool.site.name &&
      (bar.pool ?? pool.name) === pool.name &&
      (bar.lastResort ?? false) === lastResort,
  )?.reason;
}

/** Leaves out the job's last resorts at the sites where it has another pool. */
function withoutLastResorts(job: Entry, pools: readonly PoolState[]): readonly PoolState[] {
  if (!job.barred.some(({ lastResort }) => lastResort)) return pools;
  const usual = pools.filter((pool) => barFrom(job, pool, true) === undefined);
  return pools.filter(
    (pool) => usual.includes(pool) || !usual.some(({ site }) => site === pool.site),
  );
}

/**
 * The pools that pass every filter and that the budget covers. Where it covers none, the job may use
 * the cheapest, and is stopped when the money runs out.
 */
export function eligiblePools(job: Entry, pools: readonly PoolState[]): readonly PoolState[] {
  if (job.budget === Infinity && pools.every((pool) => !failedFilter(job, pool)))
    return withoutLastResorts(job, pools);
  const passing = withoutLastResorts(
    job,
    pools.filter((pool) => !failedFilter(job, pool)),
  );
  if (job.limitMs === Infinity || job.budget === Infinity) return passing;
  const cheapest = passing.reduce(
    (least, pool) => Math.min(least, pool.expectedCost(job)),
    Infinity,
  );
  return passing.filter((pool) =>
    withinBudget(pool.expectedCost(job), Math.max(job.budget, cheapest)),
  );
}

/** Whether the budget covers the cost, allowing for floating-point error. */
export function withinBudget(cost: number, budget: number): boolean {
  return cost <= budget * (1 + 1e-12);
}

/** Why the pool is not among the job's, if it is not. */
export function whyIneligible(job: Entry, pool: PoolState): Refusal | undefined {
  if (job.pools.includes(pool)) return undefined;
  if (job.eligible.includes(pool))
    return notYet('avoid', 'the pool has failed this job, and another can take it');
  const filter = failedFilter(job, pool);
  if (filter) return never(filter, REASONS[filter](job, pool));
  const keptFor = job.eligible.some(({ site }) => site === pool.site) && barFrom(job, pool, true);
  return keptFor ? never('barred', keptFor) : overBudget(pool.expectedCost(job), job.budget);
}

export function whyNoRoom(job: Entry, pool: PoolState): Refusal | undefined {
  if (pool.capacity.cpus === 0) return notYet('room', 'the pool is faulty, down or drained');
  if (!fitsWithin(job, pool.free))
    return notYet('room', shortfall(job, pool.free, 'the pool has room for'));
  if (!pool.fitsNow(job))
    return notYet(
      'room',
      pool.fitOf(job)?.isWhole
        ? 'the job needs whole nodes, and too few are idle'
        : 'the pool has enough free in all, but not on nodes that could take the job',
    );
  const quota = pool.fullQuota(job);
  if (quota?.name === USER_CAP)
    return notYet('user-cap', "the user's other jobs fill their share of the pool");
  return quota && notYet('user-cap', `${describeQuota(quota)}, and others take that up`);
}

export function overBudget(cost: number, budget: number): Refusal {
  const amount = (value: number) => Number(value.toPrecision(4));
  return never('budget', `it would cost ${amount(cost)}, and the budget is ${amount(budget)}`);
}

/** A refusal that waiting cannot change. */
export function never(by: string, reason: string): Refusal {
  return { by, reason, temporary: false };
}

/** A refusal that may not apply later. */
export function notYet(by: string, reason: string): Refusal {
  return { by, reason, temporary: true };
}

function missingFeatures(job: Entry, { spec }: PoolState): string[] {
  return job.features.filter((feature) => !spec.features?.includes(feature));
}
