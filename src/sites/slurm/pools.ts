/** Makes pools of partitions. */
import type { Charge, ClusterRules, PoolRules } from '../../model/cluster-rules.ts';
import type { PartitionGrants } from '../../model/grants.ts';
import type { NodeShape, PoolSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';
import type { Node } from './nodes.ts';
import type { Partition } from './partitions.ts';
import { longestOf, routesTo, type Route } from './routes.ts';
import { chargesOf, termsAt } from './terms.ts';

/** Nodes that count as one pool, and the partitions that lead to them. */
export interface Group extends PoolRules {
  readonly partitions: readonly Partition[];
  readonly nodes: readonly Node[];
}

const namesOf = (items: readonly { name: string }[]) => items.map(({ name }) => name);
const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);

/** The partitions that have any of these nodes. */
export function sharing(nodes: readonly Node[], all: readonly Partition[]): Partition[] {
  const names = new Set(namesOf(nodes));
  return all.filter((partition) => partition.nodes.some(({ name }) => names.has(name)));
}

/**
 * Each node that the user can reach counts in one pool. That is where any job may go, is not preempted, finds GPUs
 * apart from other nodes, and may run longest, in that order.
 */
export function discoverGroups(
  all: readonly Partition[],
  rules: Omit<ClusterRules, 'partitions' | 'pools'>,
): Group[] {
  const charges = chargesOf(rules);
  const usable = all.flatMap((partition) => {
    const terms = termsAt(rules, partition, {});
    const isOpen = typeof terms !== 'string';
    if (!isOpen && charges.every((charge) => typeof termsAt(rules, partition, charge) === 'string'))
      return [];
    const rank = [!isOpen || !!partition.onlyByName, partition.preemptible, !partition.isForGpus];
    return { partition, rank: rank.map(Number).join(''), longestMs: isOpen ? terms.longestMs : 0 };
  });
  usable.sort(({ partition: a }, { partition: b }) => +b.isDefault - +a.isDefault || byName(a, b));
  const alike = groupBy(usable, ({ partition, rank }) =>
    String([rank, ...namesOf(partition.nodes).sort()]),
  );
  const taken = new Set<string>();
  return [...alike.values()]
    .map((same) => ({
      ...same[0]!,
      longestMs: Math.max(...same.map(({ longestMs }) => longestMs)),
      partitions: same.map(({ partition }) => partition),
    }))
    .sort(
      (a, b) =>
        a.rank.localeCompare(b.rank) ||
        b.longestMs - a.longestMs ||
        a.partition.nodes.length - b.partition.nodes.length,
    )
    .flatMap(({ partition: first, partitions }) => {
      const nodes = first.nodes.filter(({ name }) => !taken.has(name) && taken.add(name));
      if (nodes.length === 0) return [];
      const [own, reached] = [namesOf(partitions), sharing(nodes, all)];
      const others = reached.filter(
        (each) => !each.onlyByName && (first.preemptible || !each.preemptible),
      );
      const usual = [...new Set([...own, ...namesOf(others)])];
      return { name: first.name, own, usual, reached: namesOf(reached), partitions, nodes };
    })
    .sort(byName);
}

/** A pool of the grid file's. A job may also name a partition within it, unless that is listed too. */
export function listedGroup(
  { name, maxTimeMs }: PoolSpec,
  partitions: readonly Partition[],
  unlisted: readonly Partition[],
): Group {
  const nodes = new Map(partitions.flatMap((each) => each.nodes.map((node) => [node.name, node])));
  const within = unlisted.filter((each) => each.nodes.every((node) => nodes.has(node.name)));
  const own = namesOf(partitions);
  const reached = [...new Set([...own, ...namesOf(within)])];
  const listed = { maxTimeMs };
  return { name, own, usual: own, reached, listed, partitions, nodes: [...nodes.values()] };
}

/** What the rules allow in a pool. */
export interface PoolTerms extends Pick<
  PoolSpec,
  'wholeNodes' | 'grants' | 'maxTimeMs' | 'maxCpusPerUser'
> {
  readonly mostCpusPerNode: number;
}

/** The time is that of a job that names no account or QOS. The limits on CPUs bind however a job gets there. */
export function termsOfPool(pool: PoolRules, rules: ClusterRules): PoolTerms {
  const charges = [{}, ...chargesOf(rules)];
  const through = (partitions: readonly string[], charge: Charge) =>
    routesTo(rules, pool, { ...charge, partitions }).routes;
  const loosest = (...names: string[]) => {
    let most = 0;
    for (const charge of charges)
      for (const { limits } of most < Infinity ? through(pool.reached, charge) : [])
        most = Math.max(most, Math.min(...names.map((name) => limits[name] ?? Infinity)));
    return most || Infinity;
  };
  const usual = through([], {});
  const routes = usual.length > 0 ? usual : charges.flatMap((charge) => through(pool.own, charge));
  const shared = routes.filter(({ partition }) => !partition.wholeNodes);
  const finite = (value: number) => (value > 0 && value < Infinity ? value : undefined);
  return {
    // Jobs share nodes only if that leaves them all the time that they could have.
    wholeNodes: longestOf(shared) < longestOf(routes) || undefined,
    grants: grantsOf(pool, rules, routes),
    maxTimeMs: finite(longestOf(routes)),
    maxCpusPerUser: finite(loosest('MaxTRESPU cpu', 'MaxTRESPA cpu', 'GrpTRES cpu')),
    mostCpusPerNode: loosest('MaxCPUsPerNode'),
  };
}

/** A job that names no partition goes by the first route that gives it its time, in the order of `request.ts`. */
function grantsOf(
  { own, reached }: PoolRules,
  { partitions }: ClusterRules,
  routes: readonly Route[],
): PartitionGrants[] {
  const rank = ({ partition }: Route) => 2 * +!own.includes(partition.name) + +partition.wholeNodes;
  const usual = routes
    .toSorted((a, b) => rank(a) - rank(b))
    .filter(({ longestMs }, at, all) => longestMs > longestOf(all.slice(0, at)))
    .map(({ partition }) => partition.name);
  return partitions.flatMap(({ name, grants }) =>
    grants && reached.includes(name)
      ? { ...grants, partition: name, isUsual: usual.includes(name) }
      : [],
  );
}

export function poolOf(group: Group, { mostCpusPerNode, ...terms }: PoolTerms): PoolSpec {
  const nodes = group.nodes.map((node) => ({
    ...node,
    cpus: Math.min(node.cpus, mostCpusPerNode),
  }));
  const sum = (key: 'cpus' | 'gpus' | 'memoryBytes') =>
    Math.round(totalOf(nodes, (node) => node[key]));
  // Hidden nodes that cannot all be alike are given no shape, unless jobs must be counted in nodes.
  const isEven = nodes.every(({ cpus, gpus }) => Number.isInteger(cpus) && Number.isInteger(gpus));
  const nodeShapes = isEven || terms.wholeNodes ? shapesOf(nodes) : undefined;
  const [largest] = nodeShapes ?? [];
  return {
    name: group.name,
    cpus: sum('cpus'),
    memoryBytes: sum('memoryBytes') || undefined,
    gpus: sum('gpus'),
    node: largest && { cpus: largest.cpus, memoryBytes: largest.memoryBytes, gpus: largest.gpus },
    nodeShapes,
    features: [...new Set(nodes.flatMap(({ features }) => features))].sort(),
    ...terms,
  };
}

/** The largest first, by GPUs and then CPUs. */
function shapesOf(nodes: readonly Node[]): NodeShape[] {
  const shapes = nodes.map(({ cpus, memoryBytes, gpus, gpuTypes, features, ...node }) => ({
    cpus: Math.ceil(cpus),
    cpusPerCore: node.cpusPerCore,
    cpusPerSocket: node.cpusPerSocket,
    memoryBytes: Math.round(memoryBytes) || undefined,
    gpus: Math.ceil(gpus),
    gpuTypes: Object.keys(gpuTypes).length > 0 ? gpuTypes : undefined,
    features,
  }));
  return [...groupBy(shapes, (shape) => JSON.stringify(shape))]
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([, same]) => ({ count: same.length, ...same[0]! }))
    .sort(
      (a, b) => b.gpus - a.gpus || b.cpus - a.cpus || (b.memoryBytes ?? 0) - (a.memoryBytes ?? 0),
    );
}
