import type { BatchReceipt, BatchRequest } from '../api/schemas.ts';
import { badInput } from '../model/errors.ts';
import { groupBy } from '../model/group-by.ts';
import { isFinal } from '../model/job.ts';
import { admitUnattended } from './batch-admission.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { Intake } from './intake.ts';
import { fellShort } from './retry.ts';
import { checkedWork, type Work } from './specs.ts';
import type { Submission } from './store/records.ts';
import type { Store } from './store/store.ts';

/** Makes a batch consist of the jobs in a request, which is how `run` both submits and resumes. */
export class Batches {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly store: Store,
    private readonly intake: Intake,
    private readonly owner: string,
  ) {}

  put(batch: string, request: BatchRequest): BatchReceipt {
    const { dispatcher, store } = this;
    const keys = new Set<string>();
    const entries = request.jobs.map(({ key, after = [], ...job }) => {
      const unknown = after.find((other) => !keys.has(other));
      if (unknown !== undefined)
        throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
      if (keys.has(key)) throw badInput(`two jobs have the key "${key}"`);
      keys.add(key);
      return { key, after, work: checkedWork(job, this.owner, dispatcher.engine) };
    });

    return dispatcher.step((nowMs) => {
      const context = this.intake.contextOf(request);
      this.amend(batch, entries, context, nowMs);
      dispatcher.cancel(
        store.jobs({ batch }).filter((job) => !keys.has(job.batchKey ?? '') && !isFinal(job.state)),
        nowMs,
      );
      dispatcher.recordEvents(nowMs);
      const known = groupBy(store.jobs({ batch }), (job) => job.batchKey);
      const ids = new Map<string, string>();
      for (const { key, after, work } of entries) {
        const jobs = known.get(key);
        const place = {
          ...context,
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
    batch: string,
    entries: readonly { key: string; work: Work }[],
    context: Pick<Submission, 'directory' | 'environmentId'>,
    nowMs: number,
  ): void {
    const { store } = this;
    const unfinished = groupBy(
      store.jobs({ batch }).filter((job) => job.state !== 'completed'),
      (job) => job.batchKey,
    );
    for (const { key, work } of entries) {
      const jobs = unfinished.get(key);
      if (!jobs) continue;
      store.updateSubmission(jobs[0]!.submissionId, {
        ...context,
        name: work.name,
        maxRunning: work.array?.maxRunning ?? null,
      });
      for (const job of jobs) {
        if (job.state === 'queued')
          store.updateJob(job.id, {
            needs: work.needs,
            asked: null,
            promise: null,
            reservation: null,
          });
        const attempt = job.state === 'running' ? store.latestAttempt(job) : undefined;
        if (attempt?.stopAs === 'cancelled') store.requestStop(attempt, 'requeued');
      }
    }
    if (unfinished.size > 0) this.dispatcher.reload(nowMs);
  }
}
