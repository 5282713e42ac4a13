import type { BatchReceipt, BatchRequest } from '../../api/schemas.ts';
import { awaitingOf, dependencyLists } from '../../model/dependencies.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { cancelAll } from '../changes/cancel.ts';
import { lockOn } from '../changes/locks.ts';
import { resetForRetry } from '../changes/retry.ts';
import { waitAgainFor } from '../changes/wait-again.ts';
import { chunksOf, JOBS_A_SLICE, type Sliced } from '../slices.ts';
import { isUnsuccessful, taskCount, type JobRecord } from '../store/records.ts';
import { amendment } from './amendment.ts';
import type { Arrival } from './arrivals.ts';
import { checkedEntries, knownIds, type Entry } from './batch-entries.ts';
import { admitUnder, negotiateTerms } from './batch-terms.ts';

/** One request to make a batch consist of these jobs, which is how `run` both submits and resumes. */
export class PutBatchRequest {
  private entries = new Map<string, Entry>();
  /** The ids of submissions, by key. */
  private ids = new Map<string, number>();
  /** The ids of those that have had jobs retried. */
  private readonly retried = new Set<number>();

  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly batch: string,
    private readonly request: BatchRequest,
  ) {}

  /** Yields the pages of the receipt. */
  async *run(): AsyncGenerator<BatchReceipt, void> {
    const { slicer, fleet, arrivals, locks } = this.parts;
    this.entries = await slicer.run(checkedEntries(this.request, this.caller, this.parts));
    fleet.warmUp();
    await locks.hold([lockOn({ member: this.caller.member, batch: this.batch })], () =>
      arrivals.receive(this.caller, (arrival) => this.steps(arrival)),
    );
    for (const jobs of chunksOf(this.request.jobs)) {
      yield jobs.map(({ key }) => ({ key, id: String(this.ids.get(key)) }));
      if (jobs.length === JOBS_A_SLICE) await slicer.pause();
    }
  }

  /** Stores, updates and admits. New jobs go first, so that a full disk stops the request before old ones change. */
  private *steps(arrival: Arrival): Sliced {
    const { batch, entries, parts } = this;
    const { store } = parts;
    const { member } = this.caller;
    const { known, fresh } = yield* this.compareWithStore();
    const { ids } = this;
    const resumes = ids.size > 0;
    const { firstId, environmentId } = arrival.open(fresh.length, this.request);
    for (const [index, entry] of fresh.entries()) {
      const { key, submission } = entry;
      ids.set(key, firstId + index);
      const awaiting = awaitingOf(dependencyLists(entry, (other) => String(ids.get(other))));
      yield* arrival.add(firstId + index, { ...submission, ...awaiting, batch, batchKey: key });
      yield taskCount(submission);
    }
    if (resumes) {
      for (const entry of known) yield* this.amend(entry, environmentId);
      const unfinished = store.pages({ batch, member, unfinished: true, upTo: firstId - 1 });
      yield* cancelAll(unfinished, parts, ({ batchKey }) => !entries.has(batchKey ?? ''));
      for (const entry of known) yield* this.retry(entry);
      yield* waitAgainFor(this.retried, parts);
    }
    yield* arrival.finish();
  }

  /** Reads the ids that the batch has already, and tells its entries from the new ones. */
  private *compareWithStore(): Sliced<Record<'known' | 'fresh', Entry[]>> {
    const ids = (this.ids = yield* knownIds(this.batch, this.caller, this.parts));
    const known: Entry[] = [];
    const fresh: Entry[] = [];
    for (const entry of this.entries.values()) {
      (ids.has(entry.key) ? known : fresh).push(entry);
      yield 0;
    }
    return { known, fresh };
  }

  /** Gives a resumed submission the request's options and environment, since the old ones may be why it failed. */
  private *amend({ key, submission }: Entry, environmentId: number): Sliced {
    const { store, scheduler } = this.parts;
    const id = this.ids.get(key)!;
    yield 1;
    if (store.progressOf([String(id)]).length === 0) return;
    store.updateSubmission(id, { ...submission, environmentId });
    const amendJob = (job: JobRecord): JobRecord => {
      const attempt = job.state === 'running' ? store.attempts.latest(job) : undefined;
      if (attempt?.stopAs === 'cancelled') store.attempts.requestStop(attempt, 'requeued');
      if (attempt && job.phase !== 'following') return job;
      const change = amendment(job, submission.needs, scheduler.stepMs, this.request.onRefusal);
      store.updateJob(job.id, change);
      return { ...job, ...change };
    };
    for (const page of store.pages({ id: String(id), unfinished: true })) {
      scheduler.resubmit(page.map(amendJob));
      yield page.length;
    }
  }

  private *retry({ key, submission: { needs } }: Entry): Sliced {
    const { store, scheduler } = this.parts;
    const id = String(this.ids.get(key));
    yield 1;
    yield* scheduler.writeDrops();
    if (!store.progressOf([id])[0]?.unsuccessful) return;
    const taskIds: string[] = [];
    // The one that has spent most has least of its budget left.
    let costliest: JobRecord | undefined;
    for (const page of store.pages({ id })) {
      for (const job of page.filter(isUnsuccessful)) {
        taskIds.push(job.id);
        if (job.cost > (costliest?.cost ?? -1)) costliest = job;
      }
      yield page.length;
    }
    if (!costliest) return;
    const again = {
      ...costliest,
      needs,
      setbacks: null,
      offers: null,
      submittedMs: scheduler.stepMs,
    };
    const { onRefusal = 'best-effort' } = this.request;
    const terms = yield* negotiateTerms(again, () => taskIds.length, onRefusal, this.parts);
    for (const ids of chunksOf(taskIds)) {
      const jobs = ids.flatMap((taskId) => store.job(taskId) ?? []).filter(isUnsuccessful);
      const queued = jobs.map((job) => resetForRetry(job, needs, store, scheduler.stepMs));
      admitUnder(terms, queued, this.parts);
      scheduler.engine.onRetried(id);
      this.retried.add(Number(id));
      yield ids.length;
    }
  }
}
