import type { JobState, PromiseKind } from './job.ts';
import { SECOND_MS } from './units.ts';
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
  /** As asked, even if a later one was agreed. */
  readonly deadlineMs: number | undefined;
  /** The promise made at submission for the terms as asked, so none after a counter-offer. */
  readonly promise: PromiseKind | undefined;
  readonly probability: number | undefined;
  /** The odds of meeting the deadline as asked that were stated at submission, promised or not. */
  readonly chance?: number;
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
  readonly promises: PromiseMetrics;
  readonly cost: number;
  readonly sites: readonly SiteMetrics[];
}

/** The edges of the bins for stated odds. They are close together near 1, where most of those lie. */
export const CHANCE_BIN_EDGES = [0, 0.5, 0.8, 0.9, 0.95, 0.99, 1];

/** A promise is kept if its job completes by the deadline. */
export interface PromiseCount {
  readonly made: number;
  readonly kept: number;
}

export interface PromiseMetrics extends PromiseCount {
  /** Of the jobs that have deadlines. */
  readonly share: number;
  readonly firm: PromiseCount;
  readonly likely: PromiseCount;
  /** Likely promises, by their stated probability. Empty bins are left out. */
  readonly calibration: readonly {
    readonly from: number;
    readonly to: number;
    readonly made: number;
    readonly meanProbability: number;
    readonly shareKept: number;
  }[];
  /** Over likely promises, the mean squared gap between the probability and the outcome, 1 or 0. */
  readonly brierScore: number | null;
}

/** Absolute errors. */
export interface Errors {
  readonly mean: number;
  readonly median: number;
}

/** How far off the predictions made at submission were. */
export interface PredictionMetrics {
  readonly runTime: {
    readonly measured: number;
    readonly error: Errors | null;
    /** The error of taking the limit for the run time. */
    readonly limitError: Errors | null;
  };
  /** Over the jobs that did not start at once, estimated from the `measured` among them. */
  readonly start: {
    readonly waited: number;
    readonly measured: number;
    readonly error: Errors | null;
  };
}

export interface Refusals {
  readonly offersAccepted: number;
  readonly withdrawn: number;
}

/** The faults that a replay met. */
export interface FailureCounts {
  readonly outages: number;
  readonly stalls: number;
  /** Attempts that a fault ended, and whose jobs were rescheduled. */
  readonly requeued: number;
  /** Jobs that were given no further attempt. */
  readonly lost: number;
}

/** Other people's jobs at a simulated cluster, up to the end of our last job. */
export interface BackgroundMetrics {
  readonly site: string;
  /** How many of our jobs were taken out of its queue, to go elsewhere. */
  readonly withdrawn: number;
  /** Other people's that were submitted, without the skipped. */
  readonly jobs: number;
  readonly skippedByReason: SkipCounts;
  /** The share of the site's CPU time that they used, from our first submission on. */
  readonly utilisation: number;
  /** By how long our first submission came before the log's; 0 if it did not. */
  readonly precededBy: number;
  /** For how long our jobs went on after the log's last submission; 0 if the log was long enough. */
  readonly outlastedBy: number;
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
  /** Only where refused jobs were not simply run as best effort. */
  readonly refusals?: Refusals;
  /** Only for a policy that predicts run times. */
  readonly prediction?: PredictionMetrics;
  /** Only where failures were injected. */
  readonly failures?: FailureCounts;
  /** Only where sites have backgrounds. No other figure counts their jobs. */
  readonly backgrounds?: readonly BackgroundMetrics[];
  readonly skipped: number;
  readonly skippedByReason: SkipCounts;
  /** Jobs whose run time was cut at their limit. */
  readonly cutAtLimit: number;
  /** Jobs that had no limit, so that the policy was told their true run time. */
  readonly jobsWithoutLimit: number;
  /** Whether that holds for every job. */
  readonly perfectEstimates: boolean;
}

export type Waits = Pick<
  Metrics,
  'meanWait' | 'p99Wait' | 'maxWait' | 'meanBoundedSlowdown' | 'makespan'
>;

/** What a log says really happened to the jobs whose waits it records. */
export interface Recorded extends Waits {
  readonly jobs: number;
  /** The same jobs in a replay under `easy`, and how far each one's wait is from the record. */
  readonly easy: Waits & { readonly error: Errors };
}

/** What a learner chose, over spans of time of one length. It is plain JSON, and of bounded size. */
export type ChoiceHistory = {
  readonly options: readonly { readonly name: string; readonly description: string }[];
  readonly fromMs: number;
  readonly stepMs: number;
  /** For each span, how many jobs met each option. */
  readonly jobs: readonly (readonly number[])[];
};

/** How the search for the largest batch went. */
export type Convergence = {
  readonly jobs: number;
  /** One for each part of the search. A point is a round, and the best cost by then as a share of the first. */
  readonly curves: readonly { readonly name: string; readonly points: readonly Point[] }[];
};

export type Point = readonly [x: number, y: number];

/** A policy's choices and the progress of its searches, for reports. */
export type Insight = { readonly choices?: ChoiceHistory; readonly search?: Convergence };

export function metDeadline({ state, finishMs = Infinity, deadlineMs }: JobResult): boolean {
  return state === 'completed' && deadlineMs !== undefined && finishMs <= deadlineMs;
}

/** Without a floor on the run time, the slowdown of very short jobs would swamp the mean. */
const SLOWDOWN_FLOOR_MS = 10 * SECOND_MS;

export function boundedSlowdown(submitMs: number, startMs: number, finishMs: number): number {
  return Math.max(1, (finishMs - submitMs) / Math.max(SLOWDOWN_FLOOR_MS, finishMs - startMs));
}
