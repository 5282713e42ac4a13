import type { BatchReceipt, BatchRequest } from '../../api/schemas.ts';
import { taskCounter } from '../../model/array.ts';
import { badInput } from '../../model/errors.ts';
import type { OnRefusal } from '../../model/job.ts';
import type { NewSubmissions } from './arrivals.ts';
import { admitUnder, verdictOn } from './batch-admission.ts';
import type { BrokerParts } from '../broker.ts';
import type { Caller } from '../access/caller.ts';
import { cancelAll } from '../changes/cancel.ts';
import type { CheckedWork, Context, Intake } from './intake.ts';
import { lockOn } from '../changes/locks.ts';
import { fellShort, requeue } from '../changes/retry.ts';
import { chunksOf, JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import { taskCount } from './specs.ts';
import type { JobRecord } from '../store/records.ts';

interface Entry {
  readonly key: string;
  /** Keys. */
  readonly after: readonly string[];
  readonly work: CheckedWork;
}

/** Makes a batch consist of the jobs in a request, which is how `run` both submits and resumes. */
export class BatchPut {
  private readonly entries = new Map<string, Entry>();
  /** Of submissions, by key. */
  private readonly ids = new Map<string, number>();
  private readonly onRefusal: OnRefusal;

  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly intake: Intake,
    private readonly batch: string,
    private readonly request: BatchRequest,
  ) {
    this.onRefusal = request.onRefusal ?? 'best-effort';
  }

  /** Yields the pages of the receipt. */
  async *run(): AsyncGenerator<BatchReceipt, void> {
    const { dispatcher, arrivals, locks } = this.parts;
    await dispatcher.slicer.run(this.check());
    dispatcher.fleet.warmUp();
    await locks.hold([lockOn({ member: this.caller.member, batch: this.batch })], () =>
      arrivals.receive(this.prepare()),
    );
    for (const jobs of chunksOf(this.request.jobs)) {
      yield jobs.map(({ key }) => ({ key, id: String(this.ids.get(key)) }));
      if (jobs.length === JOBS_A_SLICE) await dispatcher.slicer.pause();
    }
  }

  private *check(): Sliced {
    const { entries, intake } = this;
    const { directory, jobs } = this.request;
    const countTasks = taskCounter();
    for (const { key, after = [], ...job } of jobs) {
      const unknown = after.find((other) => !entries.has(other));
      if (unknown !== undefined)
        throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
      if (entries.has(key)) throw badInput(`two jobs have the key "${key}"`);
      const checked = intake.check({ directory, ...job }, {});
      countTasks(() => taskCount(checked));
      const work = checked.source.files
        ? yield* waitFor(() => intake.weigh(checked, { after: [], waits: after.length > 0 }))
        : checked;
      entries.set(key, { key, after, work });
      yield 1;
    }
  }

  private *prepare(): Sliced<NewSubmissions> {
    const { store, arrivals } = this.parts;
    const { batch, ids } = this;
    const { member } = this.caller;
    const lastId = store.lastOfBatch(batch, member);
    if (lastId !== undefined) yield* arrivals.settled(lastId);
    for (const page of store.keysOfBatch(batch, member)) {
      for (const { key, id } of page) ids.set(key, id);
      yield page.length;
    }
    const known: Entry[] = [];
    const fresh: Entry[] = [];
    for (const entry of this.entries.values()) {
      (ids.has(entry.key) ? known : fresh).push(entry);
      yield 0;
    }
    const resumes = ids.size > 0;
    return {
      count: fresh.length,
      onRefusal: this.onRefusal,
      store: (firstId) => this.store(fresh, firstId, resumes ? known : undefined),
    };
  }

  /** The new jobs go first, so that a lack of room stops the request before it has changed old ones. */
  private *store(fresh: readonly Entry[], firstId: number, known?: readonly Entry[]): Sliced {
    const { intake, ids, batch, entries, parts } = this;
    const context = intake.addContext(this.request);
    for (const [index, { key, after: keys, work }] of fresh.entries()) {
      ids.set(key, firstId + index);
      const after = keys.map((other) => String(ids.get(other)));
      yield* intake.add(firstId + index, work, { ...context, after, batch, batchKey: key });
      yield taskCount(work);
    }
    if (!known) return;

    for (const entry of known) yield* this.amend(entry, context);
    const { member } = this.caller;
    const unfinished = parts.store.pages({ batch, member, unfinished: true, upTo: firstId - 1 });
    yield* cancelAll(unfinished, parts, ({ batchKey }) => !entries.has(batchKey ?? ''));
    for (const entry of known) yield* this.requeue(entry);
  }

  /** What went wrong may have been a limit or the environment, so the request's replace the old ones. */
  private *amend({ key, work }: Entry, context: Context): Sliced {
    const { store, dispatcher } = this.parts;
    const id = this.ids.get(key)!;
    yield 1;
    if (store.progressOf([String(id)]).length === 0) return;
    store.updateSubmission(id, {
      ...work.source,
      ...context,
      name: work.name,
      maxRunning: work.array?.maxRunning ?? null,
    });
    const change = { needs: work.needs, asked: null, promise: null, reservation: null };
    const amendJob = (job: JobRecord): JobRecord => {
      const attempt = job.state === 'running' ? store.attempts.latest(job) : undefined;
      if (attempt?.stopAs === 'cancelled') store.attempts.requestStop(attempt, 'requeued');
      if (attempt && job.phase !== 'following') return job;
      store.updateJob(job.id, change);
      return { ...job, ...change };
    };
    for (const page of store.pages({ id: String(id), unfinished: true })) {
      dispatcher.update(page.map(amendJob));
      yield page.length;
    }
  }

  private *requeue({ key, work: { needs } }: Entry): Sliced {
    const { store, dispatcher, quoter } = this.parts;
    const id = String(this.ids.get(key));
    yield 1;
    yield* dispatcher.writeDrops();
    if (!store.progressOf([id])[0]?.fellShort) return;
    const taskIds: string[] = [];
    // The one that has spent most has least of its budget left.
    let dearest: JobRecord | undefined;
    for (const page of store.pages({ id })) {
      for (const job of page.filter(fellShort)) {
        taskIds.push(job.id);
        if (job.cost > (dearest?.cost ?? -1)) dearest = job;
      }
      yield page.length;
    }
    if (!dearest) return;
    const again = {
      ...dearest,
      needs,
      setbacks: null,
      offers: null,
      submittedMs: dispatcher.stepMs,
    };
    const verdict = yield* verdictOn(
      again,
      () => taskIds.length,
      this.onRefusal,
      dispatcher,
      quoter,
    );
    for (const ids of chunksOf(taskIds)) {
      const jobs = ids.flatMap((taskId) => store.job(taskId) ?? []).filter(fellShort);
      const queued = jobs.map((job) => requeue(job, needs, store, dispatcher.stepMs));
      admitUnder(verdict, queued, dispatcher, store);
      yield ids.length;
    }
  }
}
