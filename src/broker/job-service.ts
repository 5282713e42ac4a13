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
import { badInput } from '../model/errors.ts';
import { BatchPut } from './submission/batches.ts';
import type { BrokerParts } from './broker.ts';
import { requireMembership, requireOwner, type Caller } from './access/caller.ts';
import { cancelAll } from './changes/cancel.ts';
import type { Clock } from './clock.ts';
import type { Dispatcher } from './dispatch/dispatcher.ts';
import { Intake, type Defaults, type Origin } from './submission/intake.ts';
import { allOf, listJobs, statusesOf, type JobPages } from './queries/listing.ts';
import { logFile, readPiece } from './queries/logs.ts';
import { Lookup } from './queries/lookup.ts';
import { gatherOffers } from './submission/partner-offers.ts';
import { prune } from './changes/prune.ts';
import { Retry } from './changes/retry.ts';
import { siteStatuses } from './queries/site-views.ts';
import { inWholeSlices } from './slices.ts';
import type { ReceivedOffer } from './store/records.ts';
import type { Store } from './store/store.ts';
import { viewOf } from './queries/submission-view.ts';
import { Submitting, type Sending } from './submission/submitting.ts';
import { jobExplanation } from './queries/job-views.ts';

export interface JobServiceOptions extends Defaults {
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
export class JobService {
  private readonly store: Store;
  private readonly dispatcher: Dispatcher;
  private readonly lookup: Lookup;

  constructor(
    readonly caller: Caller,
    private readonly parts: BrokerParts,
    private readonly options: JobServiceOptions,
  ) {
    this.store = options.store;
    this.dispatcher = parts.dispatcher;
    this.lookup = new Lookup(parts, caller);
  }

  /** What partners would do with the job, to be passed to `submit` or `quote`. */
  offersFor(request: QuoteRequest): Promise<ReceivedOffer[]> {
    return gatherOffers(request, this.caller, this.dispatcher, this.options.clock.now());
  }

  submit(request: JobRequest, sending: Sending = {}): Promise<JobReceipt> {
    return this.submitting().submit(request, sending);
  }

  quote(request: QuoteRequest, origin: Origin = {}): Promise<QuoteAnswer> {
    return this.submitting().quote(request, origin);
  }

  putBatch(batch: string, request: BatchRequest): Promise<BatchReceipt> {
    return allOf(this.batchPages(batch, request));
  }

  /** Puts the batch when the first page of its receipt is asked for. */
  batchPages(batch: string, request: BatchRequest): AsyncGenerator<BatchReceipt, void> {
    return new BatchPut(this.parts, this.caller, this.intake(), batch, request).run();
  }

  cancel(ids: readonly string[]): Promise<JobPages> {
    const { dispatcher, lookup, parts } = this;
    return this.changeJobs(ids, (named) =>
      dispatcher.change(cancelAll(lookup.pages(named, { unfinished: true }), parts)),
    );
  }

  retry(ids: readonly string[], changes: JobNeeds = {}): Promise<JobPages> {
    const { dispatcher, lookup, parts } = this;
    return this.changeJobs(ids, async (named) => {
      requireMembership(this.caller, this.store);
      await dispatcher.change(dispatcher.writeDrops());
      const retry = new Retry(parts, changes);
      await dispatcher.slicer.run(retry.check(named, lookup));
      return dispatcher.change(inWholeSlices(retry.apply()));
    });
  }

  async jobs(filter: JobFilter = {}): Promise<JobStatus[]> {
    return allOf(this.jobPages(filter));
  }

  jobPages(
    { waitSeconds = 0, state, id, ...filter }: JobFilter,
    abandoned?: AbortSignal,
  ): JobPages {
    const { lookup } = this;
    const query = lookup.restrict({
      ...filter,
      shownState: state,
      id: id && lookup.canonicalId(id),
    });
    return listJobs(query, { waitSeconds, abandoned }, this.parts);
  }

  async job(id: string): Promise<JobDetail> {
    const view = viewOf(this.lookup.canonicalId(id), this.parts);
    return (await this.dispatcher.slicer.run(view)).detail;
  }

  explain(id: string): JobExplanation {
    const job = this.store.leadingTask(this.lookup.canonicalId(id));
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
    const [job, sibling] = this.store.jobs({ id: this.lookup.canonicalId(id), limit: 2 });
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
    return prune(request, this.parts);
  }

  /** @param change gets canonical ids, once no other request is changing those jobs, and returns the changed ones'. */
  private async changeJobs(
    ids: readonly string[],
    change: (named: string[]) => Promise<string[]>,
  ): Promise<JobPages> {
    const { lookup, parts } = this;
    const { slicer } = this.dispatcher;
    const named = await slicer.run(lookup.settledIds(ids));
    const locks = await slicer.run(lookup.locksOn(named));
    return statusesOf(await parts.locks.hold(locks, () => change(named)), parts);
  }

  private intake(): Intake {
    return new Intake(this.dispatcher, this.store, this.caller, this.options);
  }

  private submitting(): Submitting {
    return new Submitting(this.parts, this.caller, this.intake(), this.lookup);
  }
}
