import { isDeepStrictEqual } from 'node:util';
import type { ClusterRules, PartitionRules } from '../../model/cluster-rules.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { jobsOfPool, type PartitionedJob, type PoolPartitions } from '../../model/partitions.ts';
import type { ListedJob, QueueReport } from '../../model/reports.ts';
import { totalOf } from '../../model/total.ts';
import type { Poll } from '../shell/poll.ts';
import { SiteClock } from '../shell/site-clock.ts';
import { readAssociations } from './associations.ts';
import { readConfig } from './config.ts';
import { chargeIn, flagValue } from './flags.ts';
import { withFlags } from './grants.ts';
import { readPartitions, unseenPartition, type Partition } from './partitions.ts';
import {
  discoverGroups,
  listedGroup,
  poolOf,
  sharing,
  termsOfPool,
  type Group,
  type PoolTerms,
} from './pools.ts';
import { downtimesOf, readReservations } from './reservations.ts';
import { ANSWERS, type Hidden } from './survey.ts';

const isOpen = ({ partitions, nodes }: Group) =>
  partitions.some(({ up }) => up) && nodes.some(({ up, reserved }) => up || reserved);

/** A cluster's partitions, nodes and rules, seen as pools. */
export class Cluster {
  config = readConfig({ lines: () => [] });
  rules: ClusterRules = { partitions: [], pools: [], associations: [], qosList: [] };
  hidden: Hidden;
  /** Time limits that Slurm may hold jobs to, since it refused a little more. */
  readonly suspectedLimitsMs = new Set<number>();
  /** Listed pools that proved to be no partition, where the partitions are hidden. */
  readonly noPartitions = new Set<string>();
  private partitions: readonly Partition[] = [];
  /** The pools that the grid file lists, or else all. */
  private groups: readonly Group[] = [];
  /** By pool. They are worked out only when the rules change, since there may be many accounts and QOS. */
  private terms = new Map<string, PoolTerms>();
  /** Partitions that have been up. They keep their nodes when they go down, so that the broker's pools do not change. */
  private readonly seenUp = new Set<string>();
  private readonly answers = new Map<string, string[]>();

  constructor(
    readonly spec: SiteSpec,
    private readonly clock = new SiteClock(),
  ) {}

  /** Takes whichever answers the poll has, and keeps the earlier ones for the rest. */
  update({ lines }: Pick<Poll, 'lines'>): void {
    const before = { answers: new Map(this.answers), hidden: this.hidden };
    for (const word of ANSWERS) if (lines(word).length > 0) this.answers.set(word, lines(word));
    if (lines('node').length > 0) this.hidden = undefined;
    if (lines('partition').length > 0 && this.hidden) this.hidden = 'nodes';
    if (lines('denied').includes('node')) this.hidden ??= 'nodes';
    if (lines('denied').includes('partition')) this.hidden = 'partitions';
    if (!isDeepStrictEqual(before, { answers: this.answers, hidden: this.hidden })) this.read();
  }

  /** Whether the nodes show a partition that is newer than the rules. */
  get hasNewPartition(): boolean {
    const rows = this.hidden ? [] : (this.answers.get('node') ?? []);
    const known = new Set(this.partitions.map(({ name }) => name));
    return rows.map((row) => row.split('|')[1]).some((name) => name && !known.has(name));
  }

  partition(name: string): Partition | undefined {
    return this.partitions.find((each) => each.name === name);
  }

  allNodesUp(pool: string): boolean {
    const group = this.groups.find(({ name }) => name === pool);
    return group?.partitions.every(({ nodes }) => nodes.every(({ up }) => up)) ?? false;
  }

  /** For each pool, the partitions whose jobs compete for its nodes. */
  get poolPartitions(): Record<string, PoolPartitions> {
    return Object.fromEntries(
      this.found.map(({ name, own, nodes }) => {
        const rivals = sharing(nodes, this.partitions).map((each) => each.name);
        return [name, { own, sharing: rivals, cpus: Math.round(totalOf(nodes, (n) => n.cpus)) }];
      }),
    );
  }

  /** A listed pool is given as large as its partition. */
  get pools(): PoolSpec[] {
    return this.found.map((group) => {
      const pool = poolOf(group, this.terms.get(group.name)!);
      const unseen = { node: undefined, nodeShapes: undefined };
      return this.hidden === 'partitions' ? { ...pool, ...unseen } : pool;
    });
  }

  report(jobs: readonly PartitionedJob[], addedToLimitMs: number) {
    const { name, identity, hidesOthers, utcOffsetMs, whyNoAccounting } = this.config;
    const partitions = this.poolPartitions;
    const uses = this.found.map((group) => {
      const listed = jobsOfPool(jobs, partitions[group.name]!);
      return { group, listed, ...(this.hidden ? useByJobs(group, listed) : useByNodes(group)) };
    });
    const queueOf = (use: (typeof uses)[number]): QueueReport => ({
      idleCpus: use.idleCpus,
      gpus: use.gpus > 0 ? { all: use.gpus, idle: use.idleGpus } : undefined,
      jobs: use.listed,
      hidesOthers,
      addedToLimitMs,
    });
    return {
      load: totalOf(uses, ({ busyCpus }) => busyCpus) / (totalOf(uses, ({ cpus }) => cpus) || 1),
      pools: this.pools,
      queues: Object.fromEntries(
        uses.filter(({ group }) => isOpen(group)).map((use) => [use.group.name, queueOf(use)]),
      ),
      cluster: { name, utcOffsetMs, pools: partitions, whyNoAccounting },
      rules: { ...this.rules, addedToLimitMs },
      identity,
    };
  }

  /** Without the listed pools that lead to no partition. */
  private get found(): Group[] {
    return this.groups.filter(({ own }) => own.length > 0);
  }

  private read(): void {
    const { pools, reach = {} } = this.spec;
    const poll = { lines: (word: string) => this.answers.get(word) ?? [] };
    const config = (this.config = readConfig(poll));
    const { account, ...accounts } = readAssociations(poll, config);
    const [inEnvironment, stated] = [poll.lines('charge')[0]?.split('|') ?? [], chargeIn(reach)];
    const rules = {
      ...accounts,
      name: config.name,
      account: [stated.account, inEnvironment[0], account].find(Boolean),
      qos: [stated.qos, inEnvironment[1]].find(Boolean),
    };
    const all =
      this.hidden === 'partitions'
        ? pools.map((pool) => unseenPartition(pool, config))
        : readPartitions(poll, config, this.hidden === 'nodes');
    for (const { name, up } of all) if (up) this.seenUp.add(name);
    const flagged = flagValue(reach, 'partition')?.split(',');
    const partitions = (this.partitions = all.map((each) => ({
      ...each,
      onlyByName: this.whyOnlyByName(each, flagged),
      wholeNodes: each.wholeNodes || flagValue(reach, 'exclusive') === '',
      grants: withFlags(each.grants, reach),
    })));

    const named = (names: readonly string[]) =>
      partitions.filter(({ name }) => names.includes(name));
    const partitionsOf = ({ name }: PoolSpec) =>
      [named(flagged ?? []), named([name])].find((some) => some.length > 0) ??
      partitions.filter(({ isDefault }) => isDefault);
    const unlisted = partitions.filter(({ name }) => !pools.some((pool) => pool.name === name));
    this.groups =
      pools.length > 0
        ? pools.map((pool) => listedGroup(pool, partitionsOf(pool), unlisted))
        : discoverGroups(partitions, rules);
    const reservations = readReservations(poll, this.clock, rules.account);
    this.setRules({
      ...rules,
      partitions: partitions.map(rulesOf),
      pools: this.groups.map(({ name, own, usual, reached, listed, nodes }) => ({
        name,
        own,
        usual,
        reached,
        listed,
        downtimes: downtimesOf(nodes, reservations),
      })),
    });
  }

  private setRules(rules: ClusterRules): void {
    if (isDeepStrictEqual(rules, this.rules)) return;
    this.rules = rules;
    this.terms = new Map(rules.pools.map((pool) => [pool.name, termsOfPool(pool, rules)]));
  }

  private whyOnlyByName({ name, onlyByName }: Partition, flagged: readonly string[] | undefined) {
    if (flagged) return flagged.includes(name) ? undefined : `is not the one in the site's "flags"`;
    return onlyByName ?? (this.seenUp.has(name) || this.seenUp.size === 0 ? undefined : 'is down');
  }
}

function rulesOf(partition: Partition): PartitionRules {
  const { name, isDefault, closed, onlyByName, accounts, qosNames, qos } = partition;
  const { limits, wholeNodes, grants, isForGpus } = partition;
  const access = { closed, onlyByName, accounts, qosNames };
  return { name, isDefault, ...access, qos, limits, wholeNodes, grants, isForGpus };
}

function useByNodes({ nodes }: Group) {
  const sum = (key: 'cpus' | 'busyCpus' | 'idleCpus' | 'gpus' | 'idleGpus') =>
    Math.round(totalOf(nodes, (node) => node[key]));
  const [cpus, gpus] = [sum('cpus'), sum('gpus')];
  return {
    cpus,
    gpus,
    busyCpus: sum('busyCpus'),
    idleCpus: sum('idleCpus'),
    idleGpus: sum('idleGpus'),
  };
}

/** Where the nodes are hidden, what the running jobs leave is taken to be idle. */
function useByJobs(group: Group, jobs: readonly ListedJob[]) {
  const { cpus, gpus } = useByNodes(group);
  const running = jobs.filter(({ startMs, endMs }) => startMs !== undefined && endMs === undefined);
  const idleCpus = Math.max(0, cpus - totalOf(running, (job) => job.cpus));
  const idleGpus = Math.max(0, gpus - totalOf(running, (job) => job.gpus ?? 0));
  return { cpus, gpus, busyCpus: cpus - idleCpus, idleCpus, idleGpus };
}
