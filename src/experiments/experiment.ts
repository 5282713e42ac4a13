import type { Workload } from '../index.ts';
import type { Findings } from '../model/findings.ts';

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
