import { once, type EventEmitter } from 'node:events';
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
  PruneAnswer,
  PruneRequest,
  QuoteAnswer,
  QuoteRequest,
  SiteStatus,
} from '../api/schemas.ts';
import { badInput, GridlarkError } from '../model/errors.ts';
import { isFinal } from '../model/job.ts';
import { SECOND_MS } from '../model/units.ts';
import { dependencyStatus } from './admission.ts';
import { Batches } from './batches.ts';
import { requireOwner, type Caller } from './caller.ts';
import type { Clock } from './clock.ts';
import type { Dispatcher } from './dispatcher.ts';
import { Intake, type Arrival, type Defaults } from './intake.ts';
import { logFile, readPiece } from './logs.ts';
import { Lookup } from './lookup.ts';
import { gatherOffers, partnerViews } from './offers.ts';
import { prune } from './prune.ts';
import { offerOf, outlineOf, quoteAnswer, whyRefused } from './quotes.ts';
import { fellShort, needsForRetry } from './retry.ts';
import { siteStatuses } from './site-views.ts';
import type { JobRecord, PartnerOffer } from './store/records.ts';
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
} from './views.ts';
import type { Watch } from './watch.ts';

export interface DeskOptions extends Defaults {
  readonly store: Store;
  readonly clock: Clock;
  readonly logDirectory: string;
  /** The share of this machine's CPUs that is in use. */
  readonly localLoad: () => number;
}

/**
 * What one caller can ask of a broker; `Client` documents each operation. A request is checked in full
 * before anything is changed.
 */
export class Desk {
  private readonly store: Store;
  private readonly dispatcher: Dispatcher;
  private readonly watch: Watch;
  private readonly events: EventEmitter;
  private readonly intake: Intake;
  private readonly lookup: Lookup;

  constructor(
    readonly caller: Caller,
    parts: { dispatcher: Dispatcher; watch: Watch; events: EventEmitter },
    private readonly options: DeskOptions,
  ) {
    this.store = options.store;
    this.dispatcher = parts.dispatcher;
    this.watch = parts.watch;
    this.events = parts.events;
    this.intake = new Intake(this.dispatcher, this.store, caller, options);
    this.lookup = new Lookup(this.store, caller);
  }

  /** What partners would do with the job, to be passed to `submit` or `quote`. */
  offersFor(request: QuoteRequest): Promise<PartnerOffer[]> {
    return gatherOffers(request, this.caller, this.dispatcher, this.options.clock.now());
  }

  submit(request: JobRequest, arrival: Arrival = {}): JobReceipt {
    const { dispatcher, store, intake } = this;
    const { clock } = this.options;
    const { bestEffort, acceptOffer } = request;
    if (bestEffort && acceptOffer) throw badInput('choose one of bestEffort and acceptOffer');
    const after = this.dependenciesOf(request);
    const { id, quote, amendment } = agree(dispatcher, {
      work: intake.check(request, { ...arrival, after, negotiable: !bestEffort }),
      bestEffort,
      acceptOffer,
      now: () => clock.now(),
      draft: (work, nowMs) => intake.draft(work, after, nowMs),
      add: (work, nowMs) => {
        const environmentId = intake.addEnvironment(request);
        const jobs = intake.add(
          work,
          { environmentId, umask: request.umask ?? null, after, batch: null, batchKey: null },
          nowMs,
        );
        dispatcher.admit(jobs, nowMs);
        return String(jobs[0]!.submissionId);
      },
    });
    const jobs = store.jobs({ id });
    const forecast = quote.forecast ?? jointExpectation(jobs, this.watch.now());
    const answer = {
      ...outlineOf({ promise: jointPromise(jobs), forecast }),
      partners: partnerViews(arrival.offers ?? [], clock.now()),
      policyPromises: dispatcher.engine.makesPromises,
      refusal: amendment ? whyRefused(amendment.refusal) : null,
      offers: amendment ? [offerOf(amendment.offer)] : [],
    };
    return { ...this.detailOf(id, jobs), answer };
  }

  quote({ command = [], ...request }: QuoteRequest, arrival: Arrival = {}): QuoteAnswer {
    const after = this.dependenciesOf(request);
    const work = this.intake.check(
      { ...request, command },
      { ...arrival, after, negotiable: true },
    );
    const { failed } = dependencyStatus(after, this.store);
    if (failed !== undefined)
      throw new GridlarkError(
        'conflict',
        `the job would never run: job ${failed} did not complete`,
      );
    const nowMs = this.options.clock.now();
    return {
      ...quoteAnswer(this.dispatcher.engine, this.intake.draft(work, after, nowMs), nowMs),
      partners: partnerViews(arrival.offers ?? [], nowMs),
    };
  }

  putBatch(batch: string, request: BatchRequest): BatchReceipt {
    return new Batches(this.dispatcher, this.store, this.intake, this.caller).put(batch, request);
  }

  cancel(ids: readonly string[]): JobStatus[] {
    this.dispatcher.load();
    const jobs = this.lookup.findAll(ids).filter((job) => !isFinal(job.state));
    this.dispatcher.step((nowMs) => this.dispatcher.cancel(jobs, nowMs));
    return this.freshStatuses(jobs);
  }

  retry(ids: readonly string[], changes: JobNeeds = {}): JobStatus[] {
    const { dispatcher, store, lookup } = this;
    dispatcher.load();
    const done = ids.find((id) => !lookup.find(id).some(fellShort));
    if (done !== undefined) {
      throw new GridlarkError(
        'conflict',
        `job ${done} is ${this.job(done).state}; only a job that ended without completing can be retried`,
      );
    }
    const jobs = lookup.findAll(ids).filter(fellShort);
    const forwarded = jobs.find((job) => job.forwardedAs !== null);
    if (forwarded)
      throw badInput(`job ${forwarded.id} came from a partner; retry it where it was submitted`);
    const named = new Set(ids.map((id) => lookup.canonicalId(id)));
    const needsById = needsForRetry(jobs, changes, named, dispatcher, store);
    dispatcher.step((nowMs) => {
      for (const [id, needs] of needsById) store.updateJob(id, { needs });
      dispatcher.admit(this.intake.requeue(jobs, nowMs), nowMs);
    });
    return this.freshStatuses(jobs);
  }

  async jobs(
    { waitSeconds = 0, state, ...filter }: JobFilter = {},
    abandoned?: AbortSignal,
  ): Promise<JobStatus[]> {
    const query = { ...filter, shownState: state };
    if (query.id !== undefined) this.lookup.canonicalId(query.id);
    let jobs = this.lookup.list(query);
    if (jobs.length === 0 && waitSeconds > 0) {
      const patience = new AbortController();
      const cancelTimer = this.options.clock.after(waitSeconds * SECOND_MS, () => patience.abort());
      abandoned?.addEventListener('abort', () => patience.abort());
      const changed = () =>
        once(this.events, 'change', { signal: patience.signal }).then(Boolean, () => false);
      while (jobs.length === 0 && (await changed())) jobs = this.lookup.list(query);
      cancelTimer();
    }
    // Those who follow changes ask after each one, and a forecast costs as much as the queue is deep.
    const sight = query.changedAfter === undefined ? this.watch.now() : undefined;
    return jobs.map((job) => jobStatus(job, this.store, sight));
  }

  job(id: string): JobDetail {
    return this.detailOf(id, this.lookup.find(id));
  }

  explain(id: string): JobExplanation {
    const job = leadingTask(this.lookup.find(id));
    return jobExplanation(job, this.store, this.dispatcher, this.options.clock.now());
  }

  async log(id: string, { stream, offset, attempt }: LogQuery): Promise<Buffer> {
    return readPiece(await this.logFile(id, stream, attempt), offset);
  }

  /** Brings an attempt's log up to date, and says where it is, if there is one. */
  async logFile(
    id: string,
    stream: LogQuery['stream'] = 'stdout',
    attempt?: number,
  ): Promise<string | undefined> {
    const [job, sibling] = this.lookup.find(id);
    if (sibling)
      throw badInput(`job ${id} is an array; name one of its tasks, such as ${sibling.id}`);
    return logFile(
      job!,
      { stream, number: attempt ?? job!.attempt },
      this.dispatcher,
      this.options,
    );
  }

  sites(): SiteStatus[] {
    const here = { load: this.options.localLoad(), nowMs: this.options.clock.now() };
    return siteStatuses(this.dispatcher, this.store, this.caller, here);
  }

  setDrained(site: string, drained: boolean): SiteStatus {
    requireOwner(this.caller, 'drain or resume a site');
    const { fleet } = this.dispatcher;
    const { name } = fleet.site(site);
    this.dispatcher.step(() => fleet.setDrained(name, drained));
    return this.sites().find((status) => status.name === name)!;
  }

  prune(request: PruneRequest): Promise<PruneAnswer> {
    requireOwner(this.caller, 'prune the history');
    return prune(request, this.dispatcher, this.options);
  }

  private detailOf(id: string, jobs: readonly JobRecord[]): JobDetail {
    const wholeArray = jobs[0]!.task !== null && !id.includes('.');
    return wholeArray
      ? arrayDetail(jobs, this.store, this.watch.now())
      : jobDetail(jobs[0]!, this.store, this.watch.now(), this.options.logDirectory);
  }

  private dependenciesOf({ after = [] }: Pick<JobRequest, 'after'>): string[] {
    return after.map((id) => this.lookup.canonicalId(id));
  }

  private freshStatuses(jobs: readonly JobRecord[]): JobStatus[] {
    const sight = this.watch.now();
    return jobs.map((job) => jobStatus(this.store.job(job.id)!, this.store, sight));
  }
}
