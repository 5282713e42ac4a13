import type { Insight, JobResult, Point } from './results.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './units.ts';

/** What a report draws of a schedule. Its size does not grow with the number of jobs. */
export interface Digest extends Insight {
  readonly fromMs: number;
  readonly toMs: number;
  /** Each value of a series is the mean, or the count, over a span of this length. */
  readonly stepMs: number;
  /** The whole grid first. With several sites, the busiest follow, and then the rest as one. */
  readonly load: readonly {
    readonly name: string;
    readonly utilisation: readonly number[];
    readonly queue: readonly number[];
  }[];
  /** By when they were due. */
  readonly missed: readonly number[];
  readonly costSoFar: readonly number[];
  /** The utilisation of each site, or of each pool where there is one site. */
  readonly balance: { readonly of: 'site' | 'pool'; readonly parts: readonly Named<number>[] };
  readonly classes: readonly ClassWaits[];
  /** The jobs that ran, if they are few. Otherwise the share of CPUs in use, by pool or by jobs' width. */
  readonly schedule:
    | { readonly jobs: readonly JobResult[] }
    | { readonly by: 'pool' | 'width'; readonly lanes: readonly Named<readonly number[]>[] };
  readonly throughput: Throughput | undefined;
}

export interface Named<Value> {
  readonly name: string;
  readonly value: Value;
}

export interface ClassWaits {
  readonly name: string;
  readonly jobs: number;
  /** At speed 1. */
  readonly longestRunMs: number;
  readonly meanWaitMs: number;
  readonly longestWaitMs: number;
}

/** Utilisation against the jobs completed in a window of time. */
export interface Throughput {
  readonly window: string;
  /** The line is fitted to all the windows in which the grid worked; `points` is an even sample. */
  readonly windows: number;
  readonly points: readonly Point[];
  readonly line: { readonly intercept: number; readonly slope: number; readonly rSquared: number };
}

const STEPS_MS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 15, 30].map((count) => count * SECOND_MS),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE_MS),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR_MS),
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500].map((count) => count * DAY_MS),
];

/** The shortest round duration that cuts a span into no more than so many parts. */
export function roundStepMs(spanMs: number, mostParts: number): number {
  const leastMs = spanMs / mostParts;
  return STEPS_MS.find((stepMs) => stepMs >= leastMs) ?? Math.ceil(leastMs / DAY_MS) * DAY_MS;
}
