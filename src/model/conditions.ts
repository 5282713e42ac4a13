import type { Resources } from './resources.ts';

/** A bound on what many jobs hold together. */
export interface Quota {
  /** The same for all the jobs that count against it, in whichever pool. */
  readonly id: string;
  /** As users know it, such as `GrpTRES`. */
  readonly name: string;
  readonly of: keyof Resources | 'jobs';
  readonly most: number;
}

/** A time for which a cluster has reserved all of a pool's nodes. No job starts whose limit would reach into it. */
export interface Downtime {
  readonly name: string;
  readonly startMs: number;
  readonly endMs: number;
}

/** What holds a job back in one pool of a cluster, besides a lack of room. */
export interface Conditions {
  readonly site: string;
  readonly pool: string;
  /** A job with a longer limit is sent to another partition, whose conditions come later in the list. */
  readonly longestMs: number;
  readonly quotas: readonly Quota[];
  /** In order of time. */
  readonly downtimes: readonly Downtime[];
  /** The limit that the cluster gives a job that has none. */
  readonly defaultLimitMs: number;
  /** How much longer a limit the cluster is given than the job's own. */
  readonly addedToLimitMs: number;
}
