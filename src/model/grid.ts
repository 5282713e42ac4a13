import type { Resources } from './resources.ts';

/** All the sites. */
export interface Grid {
  readonly sites: readonly SiteSpec[];
}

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
  /** The users who may run jobs here; everyone, if unstated. */
  readonly allow?: readonly string[];
  readonly pools: readonly PoolSpec[];
}

/** CPUs of one speed that a job may spread over: one machine, or one cluster partition. */
export interface PoolSpec {
  /** Unique within the site. */
  readonly name: string;
  readonly cpus: number;
  /** Memory is not accounted where it is unstated. */
  readonly memoryBytes?: number;
  readonly gpus?: number;
  readonly speed?: number;
  readonly features?: readonly string[];
  /** The size of one node, for a pool that is a partition. */
  readonly node?: Partial<Resources>;
  readonly maxTimeMs?: number;
  readonly maxCpusPerUser?: number;
}

/** A grid that is one machine: a site and its only pool share the name. */
export function singlePoolGrid(pool: PoolSpec): Grid {
  return { sites: [{ name: pool.name, pools: [pool] }] };
}
