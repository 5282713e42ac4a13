import type { BatchReceipt, BatchRequest } from '../api/schemas.ts';
import { taskCounter } from '../model/array.ts';
import { badInput } from '../model/errors.ts';
import { groupBy } from '../model/group-by.ts';
import { isFinal } from '../model/job.ts';
import { waitsInSeries } from './admission.ts';
import { admitUnattended } from './batch-admission.ts';
import type { Caller } from './caller.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { CheckedWork, Intake } from './intake.ts';
import { fellShort } from './retry.ts';
import type { JobQuery, Store } from './store/store.ts';

/** Makes a batch consist of the jobs in a request, which is how `run` both submits and resumes. */
export class Batches {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly store: Store,
    private readonly intake: Intake,
    private readonly caller: Caller,
  ) {}

  put(batch: string, request: BatchRequest): BatchReceipt {
    const { dispatcher, store } = this;
    const { directory } = request;
    const inBatch = { batch, member: this.caller.member };
    const keys = new Set<string>();
    const countTasks = taskCounter();
    const entries = request.jobs.map(({ key, after = [], ...job }) => {
      const unknown = after.find((other) => !keys.has(other));
      if (unknown !== undefined)
        throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
      if (keys.has(key)) throw badInput(`two jobs have the key "${key}"`);
      keys.add(key);
      const work = this.intake.check({ directory, ...job }, { waits: after.length > 0 });
      countTasks(() => work.array?.tasks.length ?? 1);
      return { key, after, work };
    });

    dispatcher.fleet.warmUp();
    return dispatcher.step((nowMs) => {
      const environmentId = this.intake.addEnvironment(request);
      const umask = request.umask ?? null;
      this.amend(inBatch, entries, { environmentId, umask }, nowMs);
      dispatcher.cancel(
        store.jobs(inBatch).filter((job) => !keys.has(job.batchKey ?? '') && !isFinal(job.state)),
        nowMs,
      );
      dispatcher.recordEvents(nowMs);
      const known = groupBy(store.jobs(inBatch), (job) => job.batchKey);
      const ids = new Map<string, string>();
      for (const { key, after, work } of entries) {
        const jobs = known.get(key);
        const place = {
          environmentId,
          umask,
          after: after.map((other) => ids.get(other)!),
          batch,
          batchKey: key,
        };
        const queued = jobs
          ? this.intake.requeue(jobs.filter(fellShort), nowMs, work.needs)
          : this.intake.add(work, place, nowMs);
        admitUnattended(queued, request.onRefusal ?? 'best-effort', { dispatcher, store, nowMs });
        ids.set(key, String((jobs ?? queued)[0]!.submissionId));
      }
      return [...ids].map(([key, id]) => ({ key, id }));
    });
  }

  /** What went wrong may have been a limit or the environment, so the request's replace the old ones. */
  private amend(
    inBatch: JobQuery,
    entries: readonly { key: string; work: CheckedWork }[],
    context: { environmentId: number; umask: number | null },
    nowMs: number,
  ): void {
    const { store } = this;
    const unfinished = groupBy(
      store.jobs(inBatch).filter((job) => job.state !== 'completed'),
      (job) => job.batchKey,
    );
    for (const { key, work } of entries) {
      const jobs = unfinished.get(key);
      if (!jobs) continue;
      store.updateSubmission(jobs[0]!.submissionId, {
        ...work.source,
        ...context,
        name: work.name,
        maxRunning: work.array?.maxRunning ?? null,
      });
      for (const job of jobs) {
        const attempt = job.state === 'running' ? store.attempts.latest(job) : undefined;
        if (job.state === 'queued' || (attempt && waitsInSeries({ job, attempt })))
          store.updateJob(job.id, {
            needs: work.needs,
            asked: null,
            promise: null,
            reservation: null,
          });
        if (attempt?.stopAs === 'cancelled') store.attempts.requestStop(attempt, 'requeued');
      }
    }
    if (unfinished.size > 0) this.dispatcher.reload(nowMs);
  }
}
