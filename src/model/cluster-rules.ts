import type { Downtime } from './conditions.ts';
import type { GrantRules } from './grants.ts';

/** What a Slurm cluster allows one user. It is stored with the site's pools, and holds nothing that changes often. */
export interface ClusterRules extends Charge {
  /** Its `ClusterName`. */
  readonly name?: string;
  readonly partitions: readonly PartitionRules[];
  readonly pools: readonly PoolRules[];
  /** The user's own. Empty where they are not enforced, or not known. */
  readonly associations: readonly Association[];
  readonly qosList: readonly Qos[];
  /** What the driver adds to the limit of a plain command. */
  readonly addedToLimitMs?: number;
}

/** What a job runs under. In `ClusterRules`, what it gets if it names none. */
export interface Charge {
  readonly account?: string;
  readonly qos?: string;
}

/** By Slurm's name and, for a TRES, the resource: `MaxWallPJ`, `MaxTRESPJ cpu`. Times are minutes, and memory is MiB. */
export type Limits = Readonly<Record<string, number>>;

/** An `Allow` list, or a `Deny` list. */
export interface NameList {
  readonly allows: boolean;
  readonly names: readonly string[];
}

export interface PartitionRules {
  readonly name: string;
  readonly isDefault: boolean;
  /** Why no job of this user's may go there. */
  readonly closed?: string;
  /** Why only a job that names it goes there. */
  readonly onlyByName?: string;
  readonly accounts?: NameList;
  readonly qosNames?: NameList;
  /** The QOS whose limits it adds to a job's own. */
  readonly qos?: string;
  /** `MaxTime`, `DefaultTime`, `MinNodes`, `MaxNodes`, `MaxCPUsPerNode`, `MaxMemPerNode` and `MaxMemPerCPU`. */
  readonly limits: Limits;
  readonly wholeNodes: boolean;
  readonly grants?: GrantRules;
  /** Each of its nodes has GPUs. */
  readonly isForGpus: boolean;
}

/** The partitions that lead to a pool's nodes, by name. */
export interface PoolRules {
  readonly name: string;
  /** Those that it was made from. */
  readonly own: readonly string[];
  /** Those that a job is sent to if it names none. They begin with `own`. */
  readonly usual: readonly string[];
  /** Those that a job may name. */
  readonly reached: readonly string[];
  /** Set if the grid file lists it. */
  readonly listed?: { readonly maxTimeMs?: number };
  readonly downtimes?: readonly Downtime[];
}

export interface Association {
  readonly account: string;
  /** Set if it holds for only one. */
  readonly partition?: string;
  /** The accounts above it, where a partition's lists cover the accounts below those that they name. */
  readonly parents: readonly string[];
  /** Unstated if any will do, or they are not known. */
  readonly qosNames?: readonly string[];
  readonly defaultQos?: string;
  /** With the least of the group limits above it. */
  readonly limits: Limits;
  /** The limit of an allocation that has been reached. */
  readonly usedUp?: string;
}

export interface Qos {
  readonly name: string;
  /** Unstated if they are not known. */
  readonly flags?: readonly string[];
  readonly limits: Limits;
  readonly usedUp?: string;
}
