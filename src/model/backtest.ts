/** What a backtest finds. In a summary, durations are seconds and shares run from 0 to 1. */
import type { LoggedJob, SkipCounts } from './workload.ts';

/** The chances at which bounds are stated. */
export const LEVELS = [0.5, 0.9, 0.95, 0.99] as const;

/** The place in `LEVELS` of the bound that quotes give. */
export const QUOTED = LEVELS.indexOf(0.95);

/** A job, and what was said of its wait when it joined the queue. */
export interface StatedWait {
  readonly job: LoggedJob;
  readonly waitMs: number;
  /** One for each of `LEVELS`. */
  readonly boundsMs: readonly number[];
}

/** A typical time is a geometric mean, with a minute added before and taken off after. */
export interface WaitScore {
  readonly jobs: number;
  readonly typicalWait: number;
  /** One for each of `LEVELS`. */
  readonly bounds: readonly {
    readonly level: number;
    readonly held: number;
    readonly typical: number;
  }[];
  /** The pinball loss of log(wait + 1 minute), averaged over the levels. Lower is better. */
  readonly loss: number;
}

export interface GroupScore extends WaitScore {
  readonly name: string;
}

export interface BacktestSummary {
  readonly jobs: number;
  readonly skipped: number;
  readonly skippedByReason: SkipCounts;
  /** How many waits count from the moment when the job became eligible. */
  readonly eligibleLater: number;
  /** The model starts with no history, so these are left out of every other score. */
  readonly firstTenth: WaitScore;
  readonly scored: WaitScore;
  /** The other nine tenths, each named for when it begins. */
  readonly overTime: readonly GroupScore[];
  readonly byCpus: readonly GroupScore[];
  readonly byLimit: readonly GroupScore[];
  /** Empty for a log of one machine. */
  readonly byPartition: readonly GroupScore[];
}
