import { EventEmitter, once } from 'node:events';
import { createReadStream, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type {
  BatchReceipt,
  BatchRequest,
  JobDetail,
  JobExplanation,
  JobFilter,
  JobNeeds,
  JobReceipt,
  JobRequest,
  JobStatus,
  LogQuery,
  QuoteAnswer,
  QuoteRequest,
  SiteStatus,
} from '../api/schemas.ts';
import { badInput, GridlarkError } from '../model/errors.ts';
import { groupBy } from '../model/group-by.ts';
import { isFinal, type JobSpec } from '../model/job.ts';
import { SECOND_MS } from '../model/units.ts';
import { dependencyStatus } from './admission.ts';
import { admitUnattended } from './batch-admission.ts';
import { Dispatcher, type DispatcherOptions } from './dispatcher.ts';
import { logPaths } from './launch.ts';
import { offerOf, outlineOf, quoteAnswer, whyRefused } from './quotes.ts';
import { fellShort, needsForRetry } from './retry.ts';
import { checkedWork, draftSpecs, negotiableWork, type Work } from './specs.ts';
import type { Environment, JobRecord, Needs, Submission } from './store/records.ts';
import type { Store } from './store/store.ts';
import { agree } from './submitting.ts';
import {
  arrayDetail,
  jobDetail,
  jobExplanation,
  jobStatus,
  jointExpectation,
  jointPromise,
  leadingTask,
  siteStatuses,
} from './views.ts';
import { Watch, type WatchOptions } from './watch.ts';

const LOG_PIECE_BYTES = 4 * 1024 * 1024;

export interface BrokerOptions extends DispatcherOptions, WatchOptions {
  /** Whose jobs these are. */
  readonly owner: string;
  /** For a request that states neither. */
  readonly directory: string;
  readonly environment: Environment;
}

/**
 * What users can ask of a broker; `Client` documents each operation. A request is checked in full
 * before anything is changed. No job is started before `start`, unless a batch negotiates.
 */
export class Broker {
  private readonly store: Store;
  private readonly dispatcher: Dispatcher;
  private readonly watch: Watch;
  private readonly events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: BrokerOptions) {
    this.store = options.store;
    this.watch = new Watch(() => this.dispatcher.engine, options);
    this.dispatcher = new Dispatcher(options, () => {
      this.watch.onChange();
      this.events.emit('change');
    });
  }

  start(): void {
    this.dispatcher.start();
  }

  /** Resolves once the store says what became of the jobs that an earlier broker left running. */
  catchUp(): Promise<void> {
    return this.dispatcher.catchUp();
  }

  /** Running jobs carry on, and the next broker on this store picks them up. */
  close(): void {
    this.dispatcher.close();
    this.watch.close();
  }

  submit(request: JobRequest): JobReceipt {
    const { dispatcher, store } = this;
    const { owner, clock } = this.options;
    const { bestEffort, acceptOffer } = request;
    if (bestEffort && acceptOffer) throw badInput('choose one of bestEffort and acceptOffer');
    const after = this.dependenciesOf(request);
    const { id, quote, amendment } = agree(dispatcher, {
      work: (bestEffort ? checkedWork : negotiableWork)(request, owner, dispatcher.engine),
      bestEffort,
      acceptOffer,
      now: () => clock.now(),
      draft: (work, nowMs) => this.draft(work, after, nowMs),
      add: (work, nowMs) => {
        const place = { ...this.contextOf(request), after, batch: null, batchKey: null };
        const jobs = this.add(work, place, nowMs);
        dispatcher.admit(jobs, nowMs);
        return String(jobs[0]!.submissionId);
      },
    });
    const jobs = store.jobs({ id });
    const forecast = quote.forecast ?? jointExpectation(jobs, this.watch.now());
    const answer = {
      ...outlineOf({ promise: jointPromise(jobs), forecast }),
      policyPromises: dispatcher.engine.makesPromises,
      refusal: amendment ? whyRefused(amendment.refusal) : null,
      offers: amendment ? [offerOf(amendment.offer)] : [],
    };
    return { ...this.detailOf(id, jobs), answer };
  }

  quote(request: QuoteRequest): QuoteAnswer {
    const { engine } = this.dispatcher;
    const { owner, clock } = this.options;
    const work = negotiableWork({ ...request, command: request.command ?? [] }, owner, engine);
    const after = this.dependenciesOf(request);
    const { failed } = dependencyStatus(after, this.store);
    if (failed !== undefined)
      throw new GridlarkError(
        'conflict',
        `the job would never run: job ${failed} did not complete`,
      );
    const nowMs = clock.now();
    return quoteAnswer(engine, this.draft(work, after, nowMs), nowMs);
  }

  putBatch(batch: string, request: BatchRequest): BatchReceipt {
    const { dispatcher, store } = this;
    const keys = new Set<string>();
    const entries = request.jobs.map(({ key, after = [], ...job }) => {
      const unknown = after.find((other) => !keys.has(other));
      if (unknown !== undefined)
        throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
      if (keys.has(key)) throw badInput(`two jobs have the key "${key}"`);
      keys.add(key);
      return { key, after, work: checkedWork(job, this.options.owner, dispatcher.engine) };
    });

    return dispatcher.step((nowMs) => {
      const context = this.contextOf(request);
      this.amendBatch(batch, entries, context, nowMs);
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
          ? this.requeue(jobs.filter(fellShort), nowMs, work.needs)
          : this.add(work, place, nowMs);
        admitUnattended(queued, request.onRefusal ?? 'best-effort', { dispatcher, store, nowMs });
        ids.set(key, String((jobs ?? queued)[0]!.submissionId));
      }
      return [...ids].map(([key, id]) => ({ key, id }));
    });
  }

  cancel(ids: readonly string[]): JobStatus[] {
    const jobs = this.findAll(ids).filter((job) => !isFinal(job.state));
    this.dispatcher.step((nowMs) => this.dispatcher.cancel(jobs, nowMs));
    return this.freshStatuses(jobs);
  }

  retry(ids: readonly string[], changes: JobNeeds = {}): JobStatus[] {
    const { dispatcher, store } = this;
    const done = ids.find((id) => !this.find(id).some(fellShort));
    if (done !== undefined) {
      throw new GridlarkError(
        'conflict',
        `job ${done} is ${leadingTask(this.find(done)).state}; only a job that ended without completing can be retried`,
      );
    }
    const jobs = this.findAll(ids).filter(fellShort);
    const named = new Set(ids.map((id) => this.canonicalId(id)));
    const needsById = needsForRetry(jobs, changes, named, { engine: dispatcher.engine, store });
    dispatcher.step((nowMs) => {
      for (const [id, needs] of needsById) store.updateJob(id, { needs });
      dispatcher.admit(this.requeue(jobs, nowMs), nowMs);
    });
    return this.freshStatuses(jobs);
  }

  async jobs(
    { waitSeconds = 0, ...query }: JobFilter = {},
    abandoned?: AbortSignal,
  ): Promise<JobStatus[]> {
    if (query.id !== undefined) this.canonicalId(query.id);
    let jobs = this.store.jobs(query);
    if (jobs.length === 0 && waitSeconds > 0) {
      const patience = new AbortController();
      const cancelTimer = this.options.clock.after(waitSeconds * SECOND_MS, () => patience.abort());
      abandoned?.addEventListener('abort', () => patience.abort());
      const changed = () =>
        once(this.events, 'change', { signal: patience.signal }).then(Boolean, () => false);
      while (jobs.length === 0 && (await changed())) jobs = this.store.jobs(query);
      cancelTimer();
    }
    // Those who follow changes ask after each one, and a forecast costs as much as the queue is deep.
    const sight = query.changedAfter === undefined ? this.watch.now() : undefined;
    return jobs.map((job) => jobStatus(job, this.store, sight));
  }

  job(id: string): JobDetail {
    return this.detailOf(id, this.find(id));
  }

  explain(id: string): JobExplanation {
    const { engine } = this.dispatcher;
    return jobExplanation(leadingTask(this.find(id)), this.store, engine, this.options.clock.now());
  }

  async log(id: string, { stream = 'stdout', offset = 0 }: LogQuery): Promise<Buffer> {
    const [job, sibling] = this.find(id);
    if (sibling)
      throw badInput(`job ${id} is an array; name one of its tasks, such as ${sibling.id}`);
    const attempt = this.store.latestAttempt(job!);
    const path = attempt && logPaths(this.options.logDirectory, attempt)[`${stream}Path`];
    if (!path || !statSync(path, { throwIfNoEntry: false })) return Buffer.alloc(0);
    return buffer(createReadStream(path, { start: offset, end: offset + LOG_PIECE_BYTES - 1 }));
  }

  sites(): SiteStatus[] {
    return siteStatuses(this.options.grid, this.dispatcher.engine.pools);
  }

  private detailOf(id: string, jobs: readonly JobRecord[]): JobDetail {
    const wholeArray = jobs[0]!.task !== null && !id.includes('.');
    return wholeArray
      ? arrayDetail(jobs, this.store, this.watch.now())
      : jobDetail(jobs[0]!, this.store, this.watch.now(), this.options.logDirectory);
  }

  private dependenciesOf({ after = [] }: Pick<JobRequest, 'after'>): string[] {
    return after.map((id) => this.canonicalId(id));
  }

  private draft(work: Work, after: readonly string[], nowMs: number): JobSpec[] {
    return draftSpecs(work, this.options.owner, dependencyStatus(after, this.store).awaited, nowMs);
  }

  /** Stores the work's jobs as queued. They have yet to be admitted. */
  private add(
    work: Work,
    place: Omit<Submission, 'name' | 'user' | 'command' | 'maxRunning'>,
    nowMs: number,
  ): JobRecord[] {
    const { name, command, array } = work;
    const submission = {
      ...place,
      name,
      command,
      user: this.options.owner,
      maxRunning: array?.maxRunning ?? null,
    };
    const id = this.store.addSubmission(submission, array?.tasks, work, nowMs);
    return this.store.jobs({ id });
  }

  /** What went wrong may have been a limit or the environment, so the request's replace the old ones. */
  private amendBatch(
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

  private requeue(jobs: readonly JobRecord[], nowMs: number, needs?: Needs): JobRecord[] {
    const fresh = {
      state: 'queued',
      reason: null,
      finishedMs: null,
      promise: null,
      asked: null,
      submittedMs: nowMs,
    } as const;
    for (const job of jobs) this.store.updateJob(job.id, { ...fresh, ...(needs && { needs }) });
    return jobs.map((job) => this.store.job(job.id)!);
  }

  private contextOf(request: Pick<JobRequest, 'directory' | 'environment'>) {
    const { directory = this.options.directory, environment = this.options.environment } = request;
    const variables = Object.entries(environment).filter(([name]) => name !== 'GRIDLARK_TOKEN');
    return { directory, environmentId: this.store.addEnvironment(Object.fromEntries(variables)) };
  }

  private freshStatuses(jobs: readonly JobRecord[]): JobStatus[] {
    const sight = this.watch.now();
    return jobs.map((job) => jobStatus(this.store.job(job.id)!, this.store, sight));
  }

  /** The id as the engine knows it, with no leading zeros. An unknown one is refused. */
  private canonicalId(id: string): string {
    const canonical = id.split('.').map(Number).join('.');
    if (this.store.states(canonical).length > 0) return canonical;
    throw new GridlarkError('not-found', `there is no job ${id}; "gridlark jobs" lists them`);
  }

  /** A job, or all the tasks of an array. */
  private find(id: string): JobRecord[] {
    return this.store.jobs({ id: this.canonicalId(id) });
  }

  /** In the order of submission, each once. */
  private findAll(ids: readonly string[]): JobRecord[] {
    this.dispatcher.load();
    const jobs = new Map(ids.flatMap((id) => this.find(id)).map((job) => [job.id, job]));
    return [...jobs.values()].sort(
      (a, b) => a.submissionId - b.submissionId || (a.task ?? 0) - (b.task ?? 0),
    );
  }
}
