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
import { isFinal, type JobSpec } from '../model/job.ts';
import { SECOND_MS } from '../model/units.ts';
import { dependencyStatus } from './admission.ts';
import { Batches } from './batches.ts';
import { Dispatcher, type DispatcherOptions } from './dispatcher.ts';
import { Intake, type Submitter } from './intake.ts';
import { logPaths } from './launch.ts';
import { offerOf, outlineOf, quoteAnswer, whyRefused } from './quotes.ts';
import { fellShort, needsForRetry } from './retry.ts';
import { checkedWork, draftSpecs, negotiableWork, type Work } from './specs.ts';
import type { JobRecord } from './store/records.ts';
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

export type BrokerOptions = DispatcherOptions & WatchOptions & Submitter;

/**
 * What users can ask of a broker; `Client` documents each operation. A request is checked in full
 * before anything is changed. No job is started before `start`, unless a batch negotiates.
 */
export class Broker {
  private readonly store: Store;
  private readonly dispatcher: Dispatcher;
  private readonly intake: Intake;
  private readonly watch: Watch;
  private readonly events = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: BrokerOptions) {
    this.store = options.store;
    this.intake = new Intake(options.store, options);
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
        const place = { ...this.intake.contextOf(request), after, batch: null, batchKey: null };
        const jobs = this.intake.add(work, place, nowMs);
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
    return new Batches(this.dispatcher, this.store, this.intake, this.options.owner).put(
      batch,
      request,
    );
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
      dispatcher.admit(this.intake.requeue(jobs, nowMs), nowMs);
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
