import type { Named } from './digest.ts';
import type { ChoiceHistory, Convergence } from './results.ts';

/** What a paper's experiments show when they are run again. */
export interface Findings {
  readonly tables: readonly Table[];
  readonly claims: readonly Claim[];
  /** Why something could not be run, and what to do about it. */
  readonly notes?: readonly string[];
  /** For the report's charts. */
  readonly searches?: readonly Named<Convergence>[];
  readonly choices?: ChoiceHistory;
}

export interface Table {
  readonly title: string;
  /** What was run and how it was measured, in a sentence or two. */
  readonly method: string;
  readonly rows: readonly Row[];
  /** The rows are in different units, so no chart may compare them. */
  readonly mixed?: boolean;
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
