/** What a report is made from: plain data, small enough to send to another thread. */
import type { BacktestSummary } from '../model/backtest.ts';
import type { Digest } from '../model/digest.ts';
import type { Findings } from '../model/findings.ts';
import type { Metrics, Recorded, Summary } from '../model/results.ts';
import type { Measure, RankedPolicy } from './ranking.ts';

export type Subject = Replay | Run | Comparison | Reproduction | Backtest;

export interface Replay {
  readonly kind: 'replay';
  readonly file: string;
  readonly summary: Summary;
  readonly digest: Digest | undefined;
}

export interface Run {
  readonly kind: 'run';
  readonly file: string;
  readonly metrics: Metrics;
  /** Unknown if the user's broker ran the jobs. */
  readonly policy: { readonly name: string; readonly seed: number } | undefined;
  /** The first of the jobs that did not complete. */
  readonly failures: readonly { name: string; state: string; reason: string }[];
  /** How many jobs ended after their deadlines, and those that did so by most. */
  readonly late: {
    readonly jobs: number;
    readonly latest: readonly { name: string; lateMs: number }[];
  };
  readonly digest: Digest | undefined;
}

export interface Comparison {
  readonly kind: 'comparison';
  readonly file: string;
  readonly by: Measure;
  readonly ranked: readonly RankedPolicy[];
  readonly recorded?: Recorded;
  /** Of each policy's first run. */
  readonly digests: ReadonlyMap<string, Digest>;
}

export interface Reproduction {
  readonly kind: 'reproduction';
  readonly papers: readonly (Findings & Record<'policy' | 'authors' | 'title', string>)[];
}

export interface Backtest {
  readonly kind: 'backtest';
  readonly file: string;
  readonly summary: BacktestSummary;
}

export interface Provenance {
  readonly command: string;
  readonly version: string;
}
