import type { Grid } from './grid.ts';
import type { JobSpec } from './job.ts';
import type { ListedJob } from './reports.ts';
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
  /** @internal The first part of that wait, in which a hold, a dependency or a begin time kept it from starting. */
  readonly recordedHoldMs?: number;
  /** @internal Its queue or class of service. It is only compared with others. */
  readonly recordedQueue?: string;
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
  /** @internal The Unix time of the log's time 0, where the log has dates. */
  readonly originMs?: number;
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

/** A row of a log, as other accounts saw it in the queue. */
export interface LoggedJob extends ListedJob {
  readonly startMs: number;
  readonly endMs: number;
  readonly row: WorkloadJob;
}

/** Stands for every user that a log does not name. */
const UNNAMED_USER = '?';

/**
 * The jobs that have a recorded wait, in the order in which they joined the queue. One that was held joins when it
 * becomes eligible. Each has its place in `workload.jobs` for an id, since a log may repeat its own.
 */
export function listedJobsOf({ jobs, originMs = 0 }: Workload): LoggedJob[] {
  const listed: LoggedJob[] = [];
  jobs.forEach((row, index) => {
    if (row.recordedWaitMs === undefined) return;
    const submitMs = originMs + row.submitMs;
    const startMs = submitMs + row.recordedWaitMs;
    listed.push({
      id: String(index),
      user: row.user || UNNAMED_USER,
      queue: row.recordedQueue,
      cpus: row.cpus,
      gpus: row.gpus,
      limitMs: row.limitMs,
      submitMs: submitMs + (row.recordedHoldMs ?? 0),
      startMs,
      endMs: startMs + row.runtimeMs,
      row,
    });
  });
  return listed.sort((a, b) => a.submitMs - b.submitMs);
}

export function totalSkipped(skipped: SkipCounts = {}): number {
  return total(Object.values(skipped));
}
