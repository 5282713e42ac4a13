import type { PromiseScore } from '../api/promise-score.ts';
import type {
  BatchQuote,
  BatchQuoteRequest,
  BatchReceipt,
  BatchRequest,
  DeadlineRisk,
  JobDetail,
  JobExplanation,
  JobFilter,
  JobReceipt,
  JobRequest,
  JobStatus,
  LogQuery,
  PruneAnswer,
  PruneRequest,
  QuoteAnswer,
  QuoteRequest,
  RiskFilter,
  SiteStatus,
} from '../api/schemas.ts';
import type { TerminalAccess } from '../api/terminal.ts';
import type { AskedOptions } from '../job-options/schemas.ts';
import { badInput } from '../model/errors.ts';
import { requireMembership, requireOwner, type Caller } from './access/caller.ts';
import type { BrokerParts } from './broker.ts';
import { cancelAll } from './changes/cancel.ts';
import { promiseScore } from './history/score.ts';
import { prune } from './prune/prune.ts';
import { Retry } from './changes/retry.ts';
import { deadlineRisks } from './queries/deadline-risks.ts';
import { jobExplanation } from './queries/job-views.ts';
import { allOf, listJobs, statusesOf, type JobPages } from './queries/listing.ts';
import { logFile, readPiece } from './queries/logs.ts';
import { Lookup } from './queries/lookup.ts';
import { siteStatuses } from './queries/site-views.ts';
import { viewOf } from './queries/submission-view.ts';
import { inWholeSlices } from './slices.ts';
import type { ReceivedOffer } from './store/records.ts';
import { QuoteBatchRequest } from './submission/batch-quote.ts';
import { PutBatchRequest } from './submission/batch.ts';
import type { PartnerContext } from './submission/check.ts';
import { gatherOffers } from './submission/partner-offers.ts';
import { SubmitRequest, type SubmitContext } from './submission/submit.ts';
import { terminalAccessTo } from './terminal/access.ts';

/**
 * What one caller can ask of a broker; `Client` documents each operation. A request is checked in full
 * before anything is changed.
 */
export class JobService {
  private readonly lookup: Lookup;

  constructor(
    readonly caller: Caller,
    private readonly parts: BrokerParts,
  ) {
    this.lookup = new Lookup(parts, caller);
  }

  /** What partners would do with the job, to be passed to `submit` or `quote`. */
  offersFor(request: QuoteRequest): Promise<ReceivedOffer[]> {
    return gatherOffers(request, this.caller, this.parts);
  }

  submit(request: JobRequest, context: SubmitContext = {}): Promise<JobReceipt> {
    return new SubmitRequest(this.parts, this.caller, request, context).submit();
  }

  quote(
    { command = [], ...request }: QuoteRequest,
    context: PartnerContext = {},
  ): Promise<QuoteAnswer> {
    return new SubmitRequest(this.parts, this.caller, { ...request, command }, context).quote();
  }

  quoteBatch(request: BatchQuoteRequest): Promise<BatchQuote> {
    return this.parts.slicer.run(new QuoteBatchRequest(this.parts, this.caller, request).quote());
  }

  putBatch(batch: string, request: BatchRequest): Promise<BatchReceipt> {
    return allOf(this.batchPages(batch, request));
  }

  /** Puts the batch when the first page of its receipt is asked for. */
  batchPages(batch: string, request: BatchRequest): AsyncGenerator<BatchReceipt, void> {
    return new PutBatchRequest(this.parts, this.caller, batch, request).run();
  }

  cancel(ids: readonly string[]): Promise<JobPages> {
    const { lookup, parts } = this;
    const { dispatcher } = parts;
    return this.changeJobs(ids, (named) =>
      dispatcher.change(cancelAll(lookup.pages(named, { unfinished: true }), parts)),
    );
  }

  retry(ids: readonly string[], changes: AskedOptions = {}): Promise<JobPages> {
    const { lookup, parts } = this;
    const { dispatcher } = parts;
    return this.changeJobs(ids, async (named) => {
      requireMembership(this.caller, this.parts.store);
      await dispatcher.change(parts.scheduler.writeDrops());
      const retry = new Retry(parts, changes);
      await parts.slicer.run(retry.check(named, lookup));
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
    return (await this.parts.slicer.run(view)).detail;
  }

  explain(id: string): JobExplanation {
    const job = this.parts.store.leadingTask(this.lookup.canonicalId(id));
    return jobExplanation(job, this.parts);
  }

  async risks({ id, batch }: RiskFilter = {}): Promise<DeadlineRisk[]> {
    const { lookup, parts } = this;
    const query = lookup.restrict({ batch, id: id && lookup.canonicalId(id) });
    return parts.slicer.run(deadlineRisks(query, parts));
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
    const [job, sibling] = this.parts.store.jobs({ id: this.lookup.canonicalId(id), limit: 2 });
    if (sibling)
      throw badInput(`job ${id} is an array; name one of its tasks, such as ${sibling.id}`);
    return logFile(job!, { stream, number: attempt ?? job!.attempt }, this.parts);
  }

  terminalAccess(id: string): TerminalAccess {
    requireOwner(this.caller, 'attach to a shell');
    const job = this.parts.store.leadingTask(this.lookup.canonicalId(id));
    return terminalAccessTo(job, this.parts);
  }

  promises(): Promise<PromiseScore> {
    const { store, slicer, clock } = this.parts;
    return slicer.run(promiseScore(store, this.caller.member, clock.now()));
  }

  sites(): SiteStatus[] {
    return siteStatuses(this.caller, this.parts);
  }

  setDrained(site: string, drained: boolean): SiteStatus {
    requireOwner(this.caller, 'drain or resume a site');
    const { fleet, dispatcher } = this.parts;
    const { name } = fleet.site(site);
    dispatcher.step(() => fleet.setDrained(name, drained));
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
    const { slicer } = parts;
    const named = await slicer.run(lookup.settledIds(ids));
    const locks = await slicer.run(lookup.locksOn(named));
    return statusesOf(await parts.locks.hold(locks, () => change(named)), parts);
  }
}
