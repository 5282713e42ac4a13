/** The jobs that have run, as a workload. */
import type { Grid } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { isFinal } from '../../model/job.ts';
import type { JobResult } from '../../model/results.ts';
import type { WorkloadJob } from '../../model/workload.ts';
import type { AttemptRecord, JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { presentAttempt } from '../views.ts';

/** A workload has no arrays, and one array after another would need the product of their sizes. */
const MOST_TASKS_AWAITED = 100;

export interface PastJob {
  readonly record: JobRecord;
  /** Its times count from the first submission. */
  readonly job: WorkloadJob;
  readonly result: JobResult;
}

interface Ran {
  readonly record: JobRecord;
  readonly attempt: AttemptRecord & { readonly endedMs: number };
}

/** Leaves out jobs that have not ended, never began, or were lost: nobody knows their run times. */
export function pastJobs(store: Store, grid: Grid, member: string | undefined): PastJob[] {
  const ran = store.jobs({ member }).flatMap((record): Ran | [] => {
    const attempt = isFinal(record.state) ? presentAttempt(record, store) : undefined;
    const { endedMs = null, exitCode = null, outcome } = attempt ?? {};
    const measured = endedMs !== null && (exitCode !== null || outcome === 'timeout');
    return attempt && measured ? { record, attempt: { ...attempt, endedMs } } : [];
  });
  const zeroMs = ran.reduce((first, { record }) => Math.min(first, record.submittedMs), Infinity);
  const awaited = awaitedIds(ran);
  return ran.map(({ record, attempt }) => {
    const { id, name, user, state, needs, cost, submittedMs } = record;
    const { site, pool, startedMs, endedMs } = attempt;
    const speed =
      grid.sites.find((spec) => spec.name === site)?.pools.find((spec) => spec.name === pool)
        ?.speed ?? 1;
    const runtimeMs = Math.max(1, Math.round((endedMs - startedMs) * speed));
    const { deadlineMs } = record.asked ?? needs;
    const job = {
      ...needs,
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
      inputBytes: record.files?.inputBytes,
      after: record.after.flatMap((other) => awaited.get(other) ?? []),
    };
    const result = {
      ...job,
      state,
      site,
      pool,
      startMs: Math.max(submittedMs, startedMs) - zeroMs,
      finishMs: Math.max(submittedMs, startedMs, endedMs) - zeroMs,
      promise: undefined,
      probability: undefined,
      cost,
    };
    return { record, job, result };
  });
}

/** For the id of each job and array, the rows that stand for it. */
function awaitedIds(ran: readonly Ran[]): Map<string, string[]> {
  const completed = ran.filter(({ record }) => record.state === 'completed');
  const awaited = new Map(completed.map(({ record: { id } }) => [id, [id]]));
  for (const [id, tasks] of groupBy(completed, ({ record }) => String(record.submissionId))) {
    const last = tasks
      .toSorted((a, b) => a.attempt.endedMs - b.attempt.endedMs)
      .slice(-MOST_TASKS_AWAITED);
    awaited.set(
      id,
      last.map(({ record }) => record.id),
    );
  }
  return awaited;
}
