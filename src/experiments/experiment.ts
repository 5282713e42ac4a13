import type { Workload } from '../index.ts';

/** A paper that Gridlark implements, and what its experiments show when they are run again. */
export interface Paper {
  /** What a user types after `reproduce`. */
  readonly id: string;
  /** The policy that implements it, which `reproduce` takes as a name too. */
  readonly policy: string;
  readonly authors: string;
  readonly title: string;
  reproduce(inputs: Inputs): Findings;
}

export interface Inputs {
  /** The NASA iPSC/860 log of the Parallel Workloads Archive, if the user gave its path. */
  readonly nasaLog?: Workload;
}

export interface Findings {
  readonly tables: readonly Table[];
  readonly claims: readonly Claim[];
  /** Why something could not be run, and what to do about it. */
  readonly notes?: readonly string[];
}

export interface Table {
  readonly title: string;
  /** What was run and how it was measured, in a sentence or two. */
  readonly method: string;
  readonly rows: readonly Row[];
}

export interface Row {
  readonly label: string;
  /** Absent where the paper gives no figure. */
  readonly published?: number;
  readonly ours: number;
  /** What no schedule can beat. */
  readonly lowerBound?: number;
}

/** Something the paper says. `holds` is worked out from our figures each time, never written in. */
export interface Claim {
  readonly claim: string;
  readonly holds: boolean;
  readonly evidence: string;
}
