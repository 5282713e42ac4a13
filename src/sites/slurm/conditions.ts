/** What a cluster's rules mean for all our jobs together, as the engine is to know it. */
import type { Conditions, Quota } from '../../model/conditions.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import type { SlurmPlace } from '../../model/job.ts';
import { MEBIBYTE, MINUTE_MS } from '../../model/units.ts';
import { flagValue } from './flags.ts';
import { drawbacksOf, longestOf, routesTo, type Route } from './routes.ts';
import { limitName, type Size } from './terms.ts';

/** Slurm counts a pending job against some of these and not others. We count it against all, since it may begin. */
export const JOB_LIMITS = /^(Grp|Max)(Submit)?Jobs(PA)?$/;
export const SHARED_LIMITS = ['MaxTRESPU', 'MaxTRESPA', 'GrpTRES'];

/** One for each partition that a job of this size may be sent to, in the order in which they are preferred. */
export function conditionsAt(
  site: SiteSpec,
  pool: PoolSpec,
  job: Size & { readonly place?: SlurmPlace },
  place: SlurmPlace,
): Conditions[] {
  const { rules } = site;
  const own = rules?.pools.find(({ name }) => name === pool.name);
  if (!rules || !own) return [];
  const { routes, named } = routesTo(rules, own, place, job);
  const rank = (route: Route) => drawbacksOf(route, own, job, named).map(Number).join('');
  const hasReservation =
    place.slurmOnly?.includes('--reservation') === true ||
    flagValue(site.reach ?? {}, 'reservation') !== undefined;
  const all = routes
    .toSorted((a, b) => rank(a).localeCompare(rank(b)))
    .map((route) => ({
      site: site.name,
      pool: pool.name,
      longestMs: route.longestMs < longestOf(routes) ? route.longestMs : Infinity,
      quotas: quotasOf(route, site.name, pool, job),
      downtimes: hasReservation ? [] : (own.downtimes ?? []),
      defaultLimitMs: ((job.place && route.limits.DefaultTime) ?? Infinity) * MINUTE_MS,
      addedToLimitMs: job.place ? 0 : (rules.addedToLimitMs ?? 0),
    }));
  return all.some(({ quotas, downtimes }) => quotas.length + downtimes.length > 0) ? all : [];
}

function quotasOf({ shared }: Route, site: string, { node }: PoolSpec, job: Size): Quota[] {
  // Jobs that share a node count it once, so a number of nodes is taken as their CPUs.
  const units: Record<string, readonly [Quota['of'], number | undefined] | undefined> = {
    cpu: ['cpus', 1],
    mem: ['memoryBytes', MEBIBYTE],
    node: ['cpus', node?.cpus],
    'gres/gpu': ['gpus', 1],
    [`gres/gpu:${job.gpuType}`]: ['gpus', 1],
  };
  return shared.flatMap(({ limit, value, holder }) => {
    const [kind = '', resource = ''] = limit.split(' ');
    const unit = SHARED_LIMITS.includes(kind) ? units[resource] : undefined;
    const [of, size] = JOB_LIMITS.test(limit) ? (['jobs', 1] as const) : (unit ?? []);
    if (!of || !size) return [];
    const most = value * size;
    return { id: JSON.stringify([site, holder, limit, most]), name: limitName(limit), of, most };
  });
}
