import type { Grid } from './grid.ts';
import type { JobSpec } from './job.ts';
import { total } from './total.ts';

/** Ten times the largest log that the benchmarks replay. */
export const MAX_ROWS = 5_000_000;

/** Where a log says that jobs ran. */
export interface Partition {
  readonly cluster: string;
  readonly name: string;
  /** Its jobs stay in the pools that have this feature. Without one, they were only submitted there. */
  readonly feature?: string;
}

/** A row of a log: a job, and the run time that only the simulator may know in advance. */
export interface WorkloadJob extends Omit<JobSpec, 'array' | 'avoid' | 'offers' | 'work' | 'firm'> {
  /** On a pool of speed 1. */
  readonly runtimeMs: number;
  /** @internal How long it really waited, where the log says. No policy sees this. */
  readonly recordedWaitMs?: number;
  /** @internal The jobs of one partition share this object. */
  readonly partition?: Partition;
}

/** How many rows were left out, by reason. */
export type SkipCounts = Readonly<Record<string, number>>;

export interface Workload {
  /** In file order. A job with no limit is given its run time as one. */
  readonly jobs: readonly WorkloadJob[];
  readonly skipped?: SkipCounts;
  /** The size of the machine, where the log states it. */
  readonly cpus?: number;
  /** Things the user should know about how the file was read. */
  readonly warnings?: readonly string[];
}

/** Jobs, and the grid that they were made for. */
export interface Scenario {
  readonly grid: Grid;
  readonly jobs: readonly WorkloadJob[];
}

/** A run time past the limit is cut there. */
export function cutRuntimeMs({
  runtimeMs,
  limitMs = runtimeMs,
}: Pick<WorkloadJob, 'runtimeMs' | 'limitMs'>): number {
  return Math.min(runtimeMs, limitMs);
}

export function totalSkipped(skipped: SkipCounts = {}): number {
  return total(Object.values(skipped));
}
