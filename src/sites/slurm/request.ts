import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../model/group-by.ts';
import { MEBIBYTE, MINUTE_MS } from '../../model/units.ts';
import type { Launch } from '../site.ts';
import type { Cluster } from './cluster.ts';
import { flagsBeside, flagValue } from './flags.ts';
import { withKnownGpuType } from './gpu-type.ts';
import { drawbacksOf, longestOf, routesTo, type Route } from './routes.ts';
import { TOTAL_LIMITS } from './terms.ts';

export type Request = Pick<
  Launch,
  'pool' | 'needs' | 'limitMs' | 'askedLimitMs' | 'askedGraceMs' | 'batchScript'
>;
type Options = Record<string, string | number | boolean | undefined>;

/** How much longer a limit Slurm is given than the job's own. */
export const backstopMarginMs = (graceMs: number) => graceMs + MINUTE_MS;

/** The arguments of `sbatch` that say what a job needs. */
export function requestFor(launch: Request, cluster: Cluster, graceMs: number): string[] {
  const { batchScript } = launch;
  const { reach = {} } = cluster.spec;
  const { routes, names } = chooseRoutes(launch, cluster);
  const inFlags = (name: string) => flagValue(reach, name) !== undefined;
  const options: Options = {
    partition: names.filter((name) => !cluster.noPartitions.has(name)).join() || undefined,
    ...withKnownGpuType(
      batchScript?.options ?? sizeOptions(launch, routes, cluster),
      launch.needs.gpuType,
      routes.flatMap(({ partition }) => cluster.partition(partition.name)?.nodes ?? []),
    ),
    time: minutesFor(launch, routes, cluster, graceMs),
    account: batchScript?.place.account ?? (!inFlags('account') && reach.account),
    qos: batchScript?.place.qos ?? (!inFlags('qos') && reach.qos),
  };
  const stated = Object.entries(options).filter(
    ([, value]) => value !== undefined && value !== false,
  );
  const ours = stated.map(([name, value]) => `--${name}${value === true ? '' : `=${value}`}`);
  // The last of an option counts. A script's own win over the site's flags, which win over those made for a command.
  const flags = flagsBeside(
    reach,
    ours.filter((word) => batchScript ?? word.startsWith('--mem=')),
  );
  return batchScript ? [...flags, ...ours] : [...ours, ...flags];
}

/** The partitions to name. If the rules leave none, Slurm is asked all the same, and gives its own reason. */
function chooseRoutes({ pool: name, needs, limitMs, batchScript }: Request, cluster: Cluster) {
  const { rules } = cluster;
  const place = batchScript?.place ?? {};
  const pool = rules.pools.find((each) => each.name === name);
  if (!pool) return { routes: [], names: place.partitions ?? [] };
  const { routes: all, named } = routesTo(rules, pool, place, needs);
  const asked = place.partitions?.filter((each) => pool.reached.includes(each)) ?? [];
  if (all.length === 0) return { routes: [], names: (named ? asked : pool.own).slice(0, 1) };

  const wantedMs = Math.min(limitMs ?? Infinity, longestOf(all));
  const drawbacks = (route: Route) => [
    !cluster.partition(route.partition.name)?.up,
    ...drawbacksOf(route, pool, needs, named),
  ];
  const fitting = all.filter(({ longestMs }) => longestMs >= wantedMs);
  const ranked = groupBy(fitting, (route) => drawbacks(route).map(Number).join(''));
  const best = ranked.get([...ranked.keys()].sort()[0]!)!;
  // Slurm takes no list with a partition that has its own association, and holds a job to the QOS of every one in a list.
  // Nor may it choose one that gives the job more than was planned.
  const [first] = best as [Route];
  const goesWithFirst = ({ association, partition }: Route) =>
    !first.association?.partition &&
    !association?.partition &&
    (named ||
      (partition.qos === first.partition.qos &&
        isDeepStrictEqual(partition.grants, first.partition.grants)));
  const routes = best.filter((route) => route === first || goesWithFirst(route));
  return { routes, names: routes.map(({ partition }) => partition.name) };
}

function minutesFor(
  { limitMs, askedLimitMs, askedGraceMs, batchScript }: Request,
  routes: readonly Route[],
  cluster: Cluster,
  graceMs: number,
) {
  if (limitMs === undefined) return undefined;
  // The limit was the pool's longest, and Slurm has since refused that. Its own default will do.
  if (askedLimitMs === undefined && cluster.suspectedLimitsMs.has(limitMs)) return undefined;
  // A script may ask Slurm how much time it has left, so Slurm must have its own limit, unless that would cut its grace short.
  return batchScript && askedGraceMs === undefined
    ? Math.ceil(limitMs / MINUTE_MS)
    : backstopMinutes(limitMs, routes, cluster, askedGraceMs ?? graceMs);
}

/** The wrapper enforces the limit. Slurm's is only a backstop, and must not pass a limit that the job itself meets. */
function backstopMinutes(
  limitMs: number,
  routes: readonly Route[],
  { rules, hidden, suspectedLimitsMs }: Cluster,
  graceMs: number,
): number {
  // Which limit binds may not be known, and a job_submit filter may change the QOS.
  const walls = [...rules.qosList, ...rules.associations]
    .map(({ limits }) => (limits.MaxWallPJ ?? Infinity) * MINUTE_MS)
    .concat([...suspectedLimitsMs])
    .filter((wallMs) => wallMs >= limitMs);
  const backstopMs = Math.min(
    limitMs + (hidden === 'partitions' ? 0 : backstopMarginMs(graceMs)),
    ...walls,
    ...routes.map(({ longestMs }) => Math.max(longestMs, limitMs)),
  );
  return Math.max(1, Math.ceil(backstopMs / MINUTE_MS));
}

/** What a plain command asks for. */
function sizeOptions({ needs }: Request, routes: readonly Route[], cluster: Cluster): Options {
  const { memoryBytes, gpus, gpuType, features, layout } = needs;
  const least = (...names: string[]) =>
    Math.min(...routes.flatMap(({ limits }) => names.map((name) => limits[name] ?? Infinity)));
  const partitions = routes.flatMap(({ partition }) => cluster.partition(partition.name) ?? []);
  const known = cluster.hidden === 'partitions' ? [] : partitions;
  // The engine has found that the job fits the pool, on at most so many nodes.
  const nodes = Math.min(
    needs.nodes,
    known[0]?.nodes.length ?? Infinity,
    least('MaxNodes', ...TOTAL_LIMITS.map((name) => `${name} node`)),
  );
  const cpus = Math.max(nodes, Math.ceil(needs.cpus));
  const wouldTakeAll =
    known.some(({ grants, wholeNodes }) => grants.fairBytesPerCpu && !wholeNodes) &&
    !(gpus > 0 && known.every(({ grants }) => grants.bytesPerGpu && !grants.mostBytesPerCpu)) &&
    !cluster.spec.reach?.flags?.some((flag) => /^--(mem|exclusive)/.test(flag));
  const fairShare = Math.min(
    ...known.map(({ grants }) => (grants.fairBytesPerCpu ?? Infinity) / MEBIBYTE),
    least('MaxMemPerNode', 'MaxTRESPN mem') / Math.ceil(cpus / nodes),
    least(...TOTAL_LIMITS.map((name) => `${name} mem`)) / cpus,
  );
  return {
    nodes,
    ntasks: needs.nodes > 1 ? cpus : 1,
    'cpus-per-task': needs.nodes > 1 ? 1 : cpus,
    mem: memoryBytes > 0 && Math.ceil(memoryBytes / nodes / MEBIBYTE),
    'mem-per-cpu': memoryBytes === 0 && wouldTakeAll && fairShare >= 1 && Math.floor(fairShare),
    gres: gpus > 0 && ['gpu', gpuType, Math.ceil(gpus / nodes)].filter(Boolean).join(':'),
    constraint: [layout?.constraint, ...features].filter(Boolean).join('&') || undefined,
    // A partner's batch script comes as a plain command, with its layout.
    exclusive: layout?.exclusive,
  };
}
