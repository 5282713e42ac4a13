/** Compares a replay with the waits that the log records. */
import { median } from 'simple-statistics';
import type { Grid } from '../model/grid.ts';
import type { Indexed } from '../model/indexed.ts';
import type { JobResult, Recorded, Waits } from '../model/results.ts';
import { total } from '../model/total.ts';
import { SECOND_MS } from '../model/units.ts';
import { cutRuntimeMs, type WorkloadJob } from '../model/workload.ts';
import { measure } from './metrics.ts';

/** Both sides cover the same jobs: those that were replayed, and whose waits the log records. */
export function againstRecord(
  logged: readonly WorkloadJob[],
  results: Indexed<JobResult>,
  grid: Grid,
): Recorded | undefined {
  const recorded: JobResult[] = [];
  const simulated: JobResult[] = [];
  const errorsMs: number[] = [];
  let next = 0;
  for (const job of logged) {
    // Results are in the log's order, without the jobs that were skipped.
    if (next === results.length) break;
    const result = results.at(next)!;
    if (result.id !== job.id || result.submitMs !== job.submitMs || result.cpus !== job.cpus)
      continue;
    next++;
    if (job.recordedWaitMs === undefined || result.startMs === undefined) continue;
    const startMs = job.submitMs + job.recordedWaitMs;
    recorded.push({ ...result, startMs, finishMs: startMs + cutRuntimeMs(job) });
    simulated.push(result);
    errorsMs.push(Math.abs(result.startMs - startMs));
  }
  if (recorded.length === 0) return undefined;
  const error = {
    mean: total(errorsMs) / errorsMs.length / SECOND_MS,
    median: median(errorsMs) / SECOND_MS,
  };
  return {
    jobs: recorded.length,
    ...waitsOf(recorded, grid),
    easy: { ...waitsOf(simulated, grid), error },
  };
}

function waitsOf(jobs: readonly JobResult[], grid: Grid): Waits {
  const { meanWait, p99Wait, maxWait, meanBoundedSlowdown, makespan } = measure(jobs, grid);
  return { meanWait, p99Wait, maxWait, meanBoundedSlowdown, makespan };
}
