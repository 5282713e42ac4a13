import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { jobsOfPool, type PartitionedJob, type PoolPartitions } from '../../model/partitions.ts';
import type { QueueReport } from '../../model/reports.ts';
import { total, totalOf } from '../../model/total.ts';
import type { Poll } from '../shell/poll.ts';
import { readConfig } from './config.ts';
import { readPartitions, type Node, type Partition } from './partitions.ts';
import type { Hidden } from './survey.ts';

const WORDS = ['uid', 'groups', 'node', 'partition', 'config', 'zone'];

/** Nodes that count as one pool, and the partitions that lead to them. */
interface Group {
  readonly name: string;
  readonly partitions: readonly Partition[];
  readonly nodes: readonly Node[];
}

const most = (values: readonly number[]) => values.reduce((a, b) => Math.max(a, b), 0);
const longest = ({ partitions }: Group) => most(partitions.map(({ maxTimeMs }) => maxTimeMs));
const isOpen = ({ partitions, nodes }: Group) =>
  partitions.some(({ up }) => up) && nodes.some(({ up }) => up);

/** A cluster's partitions and nodes, seen as pools. */
export class Cluster {
  private partitions: Partition[] = [];
  private groups: Group[] = [];
  /** Partitions that have been up. They stay pools when they go down, so that the broker's pools do not change. */
  private readonly seenUp = new Set<string>();
  config = readConfig({ lines: () => [] });
  /** Whether `update` has been called. */
  private known = false;
  private readonly answers = new Map<string, string[]>();
  hidden: Hidden;

  constructor(private readonly spec: SiteSpec) {}

  /** Takes whichever answers the poll has, and keeps the earlier ones for the rest. */
  update({ lines }: Pick<Poll, 'lines'>): void {
    for (const word of WORDS) if (lines(word).length > 0) this.answers.set(word, lines(word));
    const poll = { lines: (word: string) => this.answers.get(word) ?? [] };
    this.known = true;
    if (lines('config').length > 0) this.hidden = undefined;
    if (lines('denied').includes('node')) this.hidden ??= 'nodes';
    if (lines('denied').includes('partition')) this.hidden = 'partitions';
    this.partitions = readPartitions(poll, this.spec);
    for (const { name, up, allowed } of this.partitions) if (up && allowed) this.seenUp.add(name);
    this.groups = groupPartitions(
      this.partitions.filter(
        ({ name, allowed }) => allowed && (this.seenUp.has(name) || this.seenUp.size === 0),
      ),
    );
    if (poll.lines('config').length > 0) this.config = readConfig(poll);
  }

  /** Where a pool's jobs may be sent. Empty leaves the choice to Slurm. */
  partitionsOf(pool: string): readonly Partition[] {
    return this.groupOf(pool)?.partitions ?? [];
  }

  allNodesUp(pool: string): boolean {
    return this.known && this.partitionsOf(pool).every(({ nodes }) => nodes.every(({ up }) => up));
  }

  /** For each pool, the partitions whose jobs compete for its nodes. */
  get poolPartitions(): Record<string, PoolPartitions> {
    const names = (partitions: readonly Partition[]) => partitions.map(({ name }) => name);
    return Object.fromEntries(
      this.pools.map(({ name, partitions, nodes }) => {
        const ours = new Set(nodes.map((node) => node.name));
        const sharing = this.partitions.filter((each) =>
          each.nodes.some((node) => ours.has(node.name)),
        );
        const cpus = totalOf(nodes, (node) => node.cpus);
        return [name, { own: names(partitions), sharing: names(sharing), cpus }];
      }),
    );
  }

  report(jobs: readonly PartitionedJob[], addedToLimitMs: number) {
    const nodes = this.groups.flatMap((group) => group.nodes);
    const { name, identity, hidesOthers, utcOffsetMs, whyNoAccounting } = this.config;
    const partitions = this.poolPartitions;
    const queueOf = (pool: Group): QueueReport => ({
      idleCpus: totalOf(pool.nodes, ({ idleCpus }) => idleCpus),
      gpus: gpusOf(pool),
      jobs: jobsOfPool(jobs, partitions[pool.name]!),
      hidesOthers,
      addedToLimitMs,
    });
    return {
      load: totalOf(nodes, (node) => node.busyCpus) / (totalOf(nodes, ({ cpus }) => cpus) || 1),
      pools: this.groups.map(poolOf),
      queues: Object.fromEntries(
        this.pools.filter(isOpen).map((pool) => [pool.name, queueOf(pool)]),
      ),
      cluster: { name, utcOffsetMs, pools: partitions, whyNoAccounting },
      identity,
    };
  }

  /** The pools that the grid file lists, or else all. */
  private get pools(): Group[] {
    const { pools } = this.spec;
    return pools.length > 0 ? pools.flatMap(({ name }) => this.groupOf(name) ?? []) : this.groups;
  }

  private groupOf(pool: string): Group | undefined {
    const discovered =
      this.spec.pools.length === 0 && this.groups.find(({ name }) => name === pool);
    if (discovered) return discovered;
    const partition =
      this.partitions.find(({ name }) => name === pool) ??
      this.partitions.find(({ isDefault }) => isDefault);
    return partition && { name: pool, partitions: [partition], nodes: partition.nodes };
  }
}

/** Groups partitions into pools. A node that several offer counts where jobs are not preempted and may run longest. */
function groupPartitions(partitions: readonly Partition[]): Group[] {
  const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);
  const alike = groupBy(
    partitions.toSorted((a, b) => +b.isDefault - +a.isDefault || byName(a, b)),
    ({ nodes, preemptible }) => String([preemptible, ...nodes.map(({ name }) => name).sort()]),
  );
  const risk = (group: Group) => +group.partitions[0]!.preemptible;
  const taken = new Set<string>();
  return [...alike.values()]
    .map((same) => ({ name: same[0]!.name, partitions: same, nodes: same[0]!.nodes }))
    .sort((a, b) => risk(a) - risk(b) || longest(b) - longest(a) || a.nodes.length - b.nodes.length)
    .map((group) => ({
      ...group,
      nodes: group.nodes.filter(({ name }) => !taken.has(name) && taken.add(name)),
    }))
    .filter(({ nodes }) => nodes.length > 0)
    .sort(byName);
}

function gpusOf({ nodes }: Group): QueueReport['gpus'] {
  const all = totalOf(nodes, ({ gpus }) => gpus);
  return all > 0 ? { all, idle: totalOf(nodes, ({ idleGpus }) => idleGpus) } : undefined;
}

function poolOf(group: Group): PoolSpec {
  const size = (combine: (values: number[]) => number) => ({
    cpus: combine(group.nodes.map(({ cpus }) => cpus)),
    memoryBytes: combine(group.nodes.map(({ memoryBytes }) => memoryBytes)) || undefined,
    gpus: combine(group.nodes.map(({ gpus }) => gpus)),
  });
  return {
    name: group.name,
    ...size(total),
    node: size(most),
    features: [...new Set(group.nodes.flatMap(({ features }) => features))].sort(),
    maxTimeMs: longest(group) === Infinity ? undefined : longest(group),
  };
}
