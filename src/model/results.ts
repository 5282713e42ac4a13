import type { JobState, PromiseKind } from './job.ts';
import type { SkipCounts } from './workload.ts';

/** What became of one job, simulated or real. A job that never ran has no place and no start. */
export interface JobResult {
  readonly id: string;
  readonly name: string | undefined;
  readonly user: string | undefined;
  readonly state: JobState;
  readonly site: string | undefined;
  readonly pool: string | undefined;
  readonly cpus: number;
  readonly submitMs: number;
  /** When the command began, after any transfer of its input. */
  readonly startMs: number | undefined;
  readonly finishMs: number | undefined;
  readonly limitMs: number | undefined;
  readonly deadlineMs: number | undefined;
  /** The promise made at submission. */
  readonly promise: PromiseKind | undefined;
  readonly cost: number;
}

/** The figures of a schedule. Durations are seconds and shares run from 0 to 1. */
export interface Metrics {
  readonly jobs: number;
  readonly completed: number;
  /** From the first submission to the last finish. */
  readonly makespan: number;
  readonly meanWait: number;
  readonly p99Wait: number;
  readonly maxWait: number;
  /** The mean of `max(1, (wait + run) / max(10 s, run))`. */
  readonly meanBoundedSlowdown: number;
  /** CPU time used, over CPU time on offer during the makespan. */
  readonly utilisation: number;
  /** The standard deviation of the sites' utilisations. */
  readonly loadDeviation: number;
  readonly deadlines: { readonly total: number; readonly met: number; readonly missed: number };
  readonly cost: number;
  readonly sites: readonly SiteMetrics[];
}

export interface SiteMetrics {
  readonly name: string;
  readonly jobs: number;
  readonly utilisation: number;
  readonly cost: number;
}

export interface Summary extends Metrics {
  readonly policy: string;
  readonly seed: number;
  readonly skipped: number;
  readonly skippedByReason: SkipCounts;
  /** Jobs whose run time was cut at their limit. */
  readonly cutAtLimit: number;
  /** Jobs that had no limit, so that the policy was told their true run time. */
  readonly jobsWithoutLimit: number;
  /** Whether that holds for every job. */
  readonly perfectEstimates: boolean;
}
