/** Which pools a job may use, by what its script asks of Slurm and by the clusters' own rules. */
import type { Needs } from '../../job-options/stored.ts';
import type { ClusterRules } from '../../model/cluster-rules.ts';
import type { Conditions } from '../../model/conditions.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import type { JobSpec, SlurmPlace } from '../../model/job.ts';
import { listSome } from '../../model/words.ts';
import { kindOf } from '../../sites/kinds.ts';
import { conditionsAt } from '../../sites/slurm/conditions.ts';
import { chargeIn } from '../../sites/slurm/flags.ts';
import { longestOf, routesTo } from '../../sites/slurm/routes.ts';
import { whyNotCharged, type Size } from '../../sites/slurm/terms.ts';

export type PlacedNeeds = Size & Pick<Needs, 'site' | 'place'>;

type Bar = NonNullable<JobSpec['barred']>[number];
type TimeLimit = NonNullable<JobSpec['timeLimits']>[number];

const OVERRIDE = '--site overrides it, for a site that is not Slurm';

export const isSlurm = ({ kind }: SiteSpec) => kind === 'slurm';

/** @param open the sites that the job's user may use, which alone are named to them. */
export function placementOf(
  needs: PlacedNeeds,
  { sites, open, isMember }: { sites: readonly SiteSpec[]; open: SiteSpec[]; isMember: boolean },
) {
  const chosen = sites.find(({ name }) => name === needs.site);
  const { slurmOnly } = needs.place ?? {};
  const place = (chosen && !isSlurm(chosen) ? { slurmOnly } : needs.place) ?? {};
  const { partitions = [] } = place;
  const candidates = chosen ? [chosen] : open;
  const unmatched =
    partitions.length > 0 && !candidates.some((site) => mayMatch(site, partitions))
      ? noSuchPartition(partitions, candidates)
      : undefined;

  const barred: Bar[] = [];
  const timeLimits: TimeLimit[] = [];
  const conditions: Conditions[] = [];
  let isExclusive = false;
  for (const site of sites) {
    const reason =
      unmatched ??
      (isSlurm(site)
        ? whyNotCluster(site, place, isMember)
        : whyOnlySlurm(site, needs, place, sites.some(isSlurm)));
    if (reason !== undefined) barred.push({ site: site.name, reason });
    else
      for (const pool of site.pools) {
        const { bar, maxTimeMs, isWhole = false } = atPool(site, pool, needs, place);
        const where = { site: site.name, pool: pool.name };
        if (bar) barred.push({ ...where, ...bar });
        else if (site === (chosen ?? site)) isExclusive ||= isWhole && !pool.wholeNodes;
        if (maxTimeMs !== undefined && maxTimeMs !== (pool.maxTimeMs ?? Infinity))
          timeLimits.push({ ...where, maxTimeMs });
        conditions.push(...conditionsAt(site, pool, needs, place));
      }
  }
  // A script's partition may give whole nodes, in a pool whose other partitions share them. So that no budget is
  // overspent, it is then planned with whole nodes wherever it goes.
  const layout = isExclusive && needs.layout ? { ...needs.layout, exclusive: true } : undefined;
  return { barred, timeLimits, conditions, layout };
}

function whyOnlySlurm(site: SiteSpec, needs: PlacedNeeds, place: SlurmPlace, anySlurm: boolean) {
  const { slurmOnly = [], clusters = [], account, qos } = place;
  if (slurmOnly.length > 0) return `only Slurm can honour the script's ${slurmOnly.join(', ')}`;
  if (clusters.length > 0) return otherCluster(clusters);
  if (anySlurm && (account ?? qos) !== undefined)
    return `the script names ${account === undefined ? 'a QOS' : 'an account'}, which only Slurm has; --site overrides it`;
  if (kindOf(site).isPartner && needs.layout && (needs.nodes ?? 1) > 1)
    return 'a script for several nodes is not forwarded to a partner';
  return undefined;
}

const otherCluster = (clusters: readonly string[]) =>
  `the script asks for the cluster ${clusters.join(' or ')}; ${OVERRIDE}`;

function whyNotCluster({ name, rules, reach }: SiteSpec, place: SlurmPlace, isMember: boolean) {
  const { clusters = [] } = place;
  const isIt = (cluster: string) =>
    cluster === 'all' || cluster === name || cluster.toLowerCase() === rules?.name;
  if (clusters.length > 0 && !clusters.some(isIt)) return otherCluster(clusters);
  for (const [key, word] of [['account', 'account'] as const, ['qos', 'QOS'] as const]) {
    const [asked, fixed] = [place[key], chargeIn(reach)[key]];
    if (isMember && asked && fixed && asked.toLowerCase() !== fixed.toLowerCase())
      return `a member's jobs run there under the ${word} ${fixed}, and the script names ${asked}`;
  }
  return rules && whyNotCharged(rules, place);
}

function atPool(
  site: SiteSpec,
  pool: PoolSpec,
  needs: PlacedNeeds,
  place: SlurmPlace,
): { bar?: Omit<Bar, 'site' | 'pool'>; maxTimeMs?: number; isWhole?: boolean } {
  const { partitions = [] } = place;
  if (partitions.length > 0 && !matches(site, pool, partitions))
    return { bar: { reason: `the script asks for the partition ${partitions.join(' or ')}` } };
  const own = rulesOf(site.rules, pool);
  if (!site.rules || !own) return {};
  const { routes, named, refusal } = routesTo(site.rules, own, place, needs);
  if (routes.length === 0)
    return { bar: { reason: refusal ?? 'it is no partition, and the cluster has no default one' } };
  const maxTimeMs = Math.min(longestOf(routes), own.listed?.maxTimeMs ?? Infinity);
  const isForGpus = site.rules.partitions.some(
    ({ name, isForGpus }) => name === own.own[0] && isForGpus,
  );
  const isWhole = routes.every(({ partition }) => partition.wholeNodes);
  const isAsked = named && routes.some(({ partition }) => partition.isForGpus);
  if (!isForGpus || own.listed || isAsked || needs.gpus) return { maxTimeMs, isWhole };
  const reason = 'its nodes are kept for jobs that need GPUs, and another pool can take this one';
  return { maxTimeMs, bar: { reason, lastResort: true } };
}

const rulesOf = (rules: ClusterRules | undefined, pool: PoolSpec) =>
  rules?.pools.find(({ name }) => name === pool.name);

function matches(site: SiteSpec, pool: PoolSpec, partitions: readonly string[]): boolean {
  // A cluster that has yet to answer may have any partition.
  if (isSlurm(site) && !site.rules) return true;
  const isPartition = (name: string) => site.rules?.partitions.some((each) => each.name === name);
  // A partner's pools are named `site/pool`.
  const names = [site.name, pool.name, pool.name.replace(/.*\//, '')];
  return partitions.some((name) =>
    isPartition(name) ? rulesOf(site.rules, pool)?.reached.includes(name) : names.includes(name),
  );
}

function mayMatch(site: SiteSpec, partitions: readonly string[]): boolean {
  if (isSlurm(site) && !site.rules) return true;
  return site.pools.some((pool) => matches(site, pool, partitions));
}

function noSuchPartition(partitions: readonly string[], sites: readonly SiteSpec[]): string {
  const names = sites.flatMap(({ pools, rules }) =>
    pools.flatMap((pool) => rulesOf(rules, pool)?.reached ?? pool.name),
  );
  const exists = sites.some(({ rules }) =>
    rules?.partitions.some(({ name }) => partitions.includes(name)),
  );
  const which = exists ? 'leads to no pool that this user may use' : 'does not exist';
  return `the script's partition ${partitions.join(' or ')} ${which}; use one of ${listSome([...new Set(names)], 40)}; ${OVERRIDE}`;
}
