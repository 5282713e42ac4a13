/** The jobs that have run, as a workload. */
import type { Grid } from '../../model/grid.ts';
import type { JobResult } from '../../model/results.ts';
import type { WorkloadJob } from '../../model/workload.ts';
import type { PastStore, Ran } from '../store/past-store.ts';

/** The most tasks that stand for an array in a dependency. A workload has no arrays, so each is named. */
const MOST_TASKS_AWAITED = 100;

export interface PastJob {
  readonly ran: Ran;
  readonly job: WorkloadJob & Pick<JobResult, 'name' | 'user' | 'limitMs' | 'deadlineMs'>;
  /** The first submission, from which the job's times count. */
  readonly zeroMs: number;
}

export function* pastJobs(store: PastStore, grid: Grid): Iterable<PastJob> {
  const zeroMs = store.firstSubmittedMs();
  if (zeroMs === null) return;
  const rowsFor = awaitedRows(store);
  for (const ran of store.ran()) {
    const { id, name, user, state, needs, submittedMs, site, pool, startedMs, endedMs } = ran;
    const speed =
      grid.sites.find((spec) => spec.name === site)?.pools.find((spec) => spec.name === pool)
        ?.speed ?? 1;
    const runtimeMs = Math.max(1, Math.round((endedMs - startedMs) * speed));
    const { deadlineMs } = ran.asked ?? needs;
    // A spread that other fields follow is much slower.
    const job = Object.assign({}, needs, {
      id,
      name,
      user,
      runtimeMs,
      submitMs: submittedMs - zeroMs,
      deadlineMs: deadlineMs && Math.max(submittedMs, deadlineMs) - zeroMs,
      // A replay cuts a run at its limit, and a fast pool may have fitted more work than that into it.
      limitMs:
        needs.limitMs && state !== 'timeout' ? Math.max(needs.limitMs, runtimeMs) : needs.limitMs,
      nodes: needs.nodes ?? 1,
      inputBytes: ran.files?.inputBytes,
      after: ran.after.flatMap(rowsFor),
    });
    yield { ran, job, zeroMs };
  }
}

export function recordedResult({ ran, job, zeroMs }: PastJob): JobResult {
  const { state, site, pool, cost, submittedMs, startedMs, endedMs } = ran;
  return {
    ...job,
    state,
    site,
    pool,
    startMs: Math.max(submittedMs, startedMs) - zeroMs,
    finishMs: Math.max(submittedMs, startedMs, endedMs) - zeroMs,
    promise: undefined,
    probability: undefined,
    chance: ran.asked ? undefined : (ran.chance ?? undefined),
    cost,
  };
}

/** For the id of a job or an array, the rows that stand for it. Only a large array's are worth remembering. */
function awaitedRows(store: PastStore): (id: string) => readonly string[] {
  const ofLargeArrays = new Map<string, readonly string[]>();
  return (id) => {
    const rows = ofLargeArrays.get(id) ?? store.lastCompleted(id, MOST_TASKS_AWAITED);
    if (rows.length === MOST_TASKS_AWAITED) ofLargeArrays.set(id, rows);
    return rows;
  };
}
