import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import type { QueueReport } from '../../model/reports.ts';
import { total, totalOf } from '../../model/total.ts';
import { hasEnded, isPending } from '../batch/dialect.ts';
import type { Poll } from '../shell/poll.ts';
import { readPartitions, type Node, type Partition } from './partitions.ts';
import { taskCount, type SlurmJob } from './queue.ts';

const MAX_WAITS = 50;
/** The reasons of jobs that would take CPUs if there were any. */
const COMPETING = /^(None|Priority|Resources|Nodes required)/;

/** Nodes that count as one pool, and the partitions that lead to them. */
interface Group {
  readonly name: string;
  readonly partitions: readonly Partition[];
  readonly nodes: readonly Node[];
}

const most = (values: readonly number[]) => values.reduce((a, b) => Math.max(a, b), 0);
const longest = ({ partitions }: Group) => most(partitions.map(({ maxTimeMs }) => maxTimeMs));

/** A cluster's partitions and nodes, seen as pools. */
export class Cluster {
  private partitions: Partition[] = [];
  private groups: Group[] = [];
  /** Partitions that have been up. They stay pools when they go down, so that the broker's pools do not change. */
  private readonly seenUp = new Set<string>();
  /** Whether a job that names no memory would be given all of a node's. */
  givesAllMemory = false;
  /** Whether `update` has been called. */
  known = false;

  constructor(private readonly spec: SiteSpec) {}

  update(poll: Pick<Poll, 'lines'>): void {
    this.known = true;
    this.partitions = readPartitions(poll, this.spec);
    for (const { name, up, allowed } of this.partitions) if (up && allowed) this.seenUp.add(name);
    this.groups = groupPartitions(
      this.partitions.filter(
        ({ name, allowed }) => allowed && (this.seenUp.has(name) || this.seenUp.size === 0),
      ),
    );
    const config = poll.lines('config').join('\n');
    if (config)
      this.givesAllMemory =
        /^SelectTypeParameters.*MEMORY/im.test(config) && !/^DefMemPer\w+\s*= [1-9]/m.test(config);
  }

  /** Where a pool's jobs may be sent. Empty leaves the choice to Slurm. */
  partitionsOf(pool: string): readonly Partition[] {
    return this.groupOf(pool)?.partitions ?? [];
  }

  allNodesUp(pool: string): boolean {
    return this.known && this.partitionsOf(pool).every(({ nodes }) => nodes.every(({ up }) => up));
  }

  report(jobs: readonly SlurmJob[], siteNowMs: number) {
    const nodes = this.groups.flatMap((group) => group.nodes);
    const queues = (this.spec.pools.length > 0 ? this.spec.pools : this.groups).flatMap(
      ({ name }) => {
        const group = this.groupOf(name);
        const open = group?.partitions.some(({ up }) => up) && group.nodes.some(({ up }) => up);
        return group && open ? [[name, this.queueOf(group, jobs, siteNowMs)] as const] : [];
      },
    );
    return {
      load: totalOf(nodes, (node) => node.busyCpus) / (totalOf(nodes, ({ cpus }) => cpus) || 1),
      pools: this.groups.map(poolOf),
      queues: Object.fromEntries(queues),
    };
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

  private queueOf({ nodes }: Group, all: readonly SlurmJob[], nowMs: number): QueueReport {
    const names = new Set(nodes.map(({ name }) => name));
    const sharing = this.partitions.filter((each) =>
      each.nodes.some(({ name }) => names.has(name)),
    );
    const jobs = all.filter((job) => sharing.some(({ name }) => job.partitions.includes(name)));
    const waiting = jobs.filter((job) => isPending(job) && COMPETING.test(job.reason));
    // A job that was cancelled while it waited is given that moment as its start and its end.
    const started = jobs.filter(
      (job) => !isPending(job) && job.startMs && job.endMs !== job.startMs,
    );
    const spare =
      totalOf(nodes, ({ idleCpus }) => idleCpus) -
      totalOf(waiting, (job) => job.cpus * taskCount(job));
    const latest = (some: SlurmJob[], time: 'startMs' | 'submittedMs') =>
      some.sort((a, b) => b[time] - a[time]).slice(0, MAX_WAITS);
    const waitsMs = [
      ...latest(started, 'startMs').map((job) => job.startMs - job.submittedMs),
      ...latest(waiting, 'submittedMs').map((job) => Math.round(nowMs - job.submittedMs)),
    ];
    const freeAtMs = whenFreed(
      started.filter((job) => !hasEnded(job) && job.endMs),
      -spare,
    );
    return {
      idleCpus: Math.max(0, spare),
      waitsMs: waitsMs.filter((ms) => ms >= 0),
      freeInMs: freeAtMs && Math.max(0, Math.round(freeAtMs - nowMs)),
    };
  }
}

/** When running jobs will have freed more CPUs than the waiting jobs want, or else when the last one ends. */
function whenFreed(running: SlurmJob[], wantedCpus: number): number | undefined {
  let freed = 0;
  running.sort((a, b) => a.endMs - b.endMs);
  const enough = wantedCpus >= 0 && running.find(({ cpus }) => (freed += cpus) > wantedCpus);
  return (enough || running.at(-1))?.endMs;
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
