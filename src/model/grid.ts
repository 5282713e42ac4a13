import type { PartitionGrants } from './grants.ts';
import type { ClusterRules } from './cluster-rules.ts';
import { GridlarkError } from './errors.ts';
import type { Receiver } from './notices.ts';
import type { Resources } from './resources.ts';
import { suggest } from './words.ts';
import type { Workload } from './workload.ts';

/** All the sites. */
export interface Grid {
  readonly sites: readonly SiteSpec[];
  /** Who is sent a live broker's notices. It may hold secrets. @internal */
  readonly notify?: readonly Receiver[];
}

/** As grid files, the API and the database spell them. `sites/kinds.ts` says what each is. */
export const SITE_KINDS = ['local', 'ssh', 'slurm', 'peer'] as const;

export type SiteKind = (typeof SITE_KINDS)[number];

/** Pools under one owner, with a price and an access list. */
export interface SiteSpec {
  readonly name: string;
  /** How the site is reached; `local` if unstated. A simulation ignores it. */
  readonly kind?: SiteKind;
  /** Per CPU-hour. */
  readonly price?: number;
  /** The rate at which a job's input arrives from another site. */
  readonly bytesPerSecond?: number;
  /** The users, and the groups as `@name`, who may run jobs here; everyone, if unstated. */
  readonly allow?: readonly string[];
  /** Empty for a cluster or a partner whose pools are left to be discovered, or taken from `background`. */
  readonly pools: readonly PoolSpec[];
  /** For a simulation, other people's jobs at this cluster, or the path of their log. A live broker ignores it. */
  readonly background?: Workload | string;
  readonly reach?: Reach;
  /** Set by a live broker or a replay where jobs wait in a queue that is not ours, so nothing can be reserved. */
  readonly foreignQueue?: boolean;
  /** Set by a live broker: what reaching the site adds to each job's time. */
  readonly overheadMs?: number;
  /** Set by a live broker for a Slurm cluster that has answered. @internal */
  readonly rules?: ClusterRules;
}

/** How a live broker reaches a remote site. Paths on the broker's machine are absolute. */
export interface Reach {
  /** A destination as `ssh` takes it. */
  readonly ssh?: string;
  readonly sshConfig?: string;
  /** Where commands run when there is no `ssh`: the grid file's directory. */
  readonly directory?: string;
  /** For every command that is run at the site, jobs included. */
  readonly env?: Readonly<Record<string, string>>;
  readonly workdir?: string;
  /** Shell lines that run before each job, in its shell. */
  readonly setup?: string;
  /** The most that is kept of each of a job's two logs. */
  readonly maxLogBytes?: number;
  readonly shares?: readonly Share[];
  readonly account?: string;
  readonly qos?: string;
  /** More arguments for the command that submits a job to a batch system. */
  readonly flags?: readonly string[];
  /** A log of the cluster's past jobs, to learn its waits from. */
  readonly history?: string;
  readonly url?: string;
  readonly tokenFile?: string;
  readonly caFile?: string;
  /** How long the site may be silent before its jobs count as lost. */
  readonly graceMs?: number;
  readonly reportEveryMs?: number;
  /** The most queries that a batch system gets in any minute. */
  readonly queriesPerMinute?: number;
}

/** A directory that the submitter calls `here`, and the site calls `there`. */
export interface Share {
  readonly here: string;
  readonly there: string;
}

/** CPUs of one speed that a job may spread over: one machine, or one cluster partition. */
export interface PoolSpec {
  /** Unique within the site. */
  readonly name: string;
  readonly cpus: number;
  /** Memory is not accounted where it is unstated. */
  readonly memoryBytes?: number;
  readonly gpus?: number;
  /** The type of its GPUs, such as `a100`. */
  readonly gpuType?: string;
  readonly speed?: number;
  readonly features?: readonly string[];
  /** The size of one node, for a pool that is a partition. */
  readonly node?: Partial<Resources>;
  /** A cluster's nodes as they were discovered. It takes the place of `node`, `gpuType` and `features`. @internal */
  readonly nodeShapes?: readonly NodeShape[];
  /** Whether each job is given whole nodes, and pays for them. */
  readonly wholeNodes?: boolean;
  /** How a cluster rounds a job up, as it was discovered. @internal */
  readonly grants?: readonly PartitionGrants[];
  readonly maxTimeMs?: number;
  readonly maxCpusPerUser?: number;
  /** Set by a live broker for a partner's pool, in place of the site's. */
  readonly price?: number;
  /** Set by a live broker for the pool of a partner whose release honours only a job's totals. @internal */
  readonly totalsOnly?: boolean;
}

/** Nodes that are alike. */
export interface NodeShape {
  readonly count: number;
  readonly cpus: number;
  /** Each is 1 if it is unstated. */
  readonly cpusPerCore?: number;
  readonly cpusPerSocket?: number;
  /** Memory is not accounted where it is unstated. */
  readonly memoryBytes?: number;
  readonly gpus: number;
  /** How many of its GPUs have each type. The others have none. */
  readonly gpuTypes?: Readonly<Record<string, number>>;
  readonly features: readonly string[];
}

/** A grid that is one machine: a site and its only pool share the name. */
export function singlePoolGrid(pool: PoolSpec): Grid {
  return { sites: [{ name: pool.name, pools: [pool] }] };
}

export function siteNamed({ sites }: Grid, name: string): SiteSpec {
  const site = sites.find((candidate) => candidate.name === name);
  if (site) return site;
  const names = sites.map((other) => other.name);
  throw new GridlarkError('not-found', `there is no site "${name}"; ${suggest(name, names)}`);
}
