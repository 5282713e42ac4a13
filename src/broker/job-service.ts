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
  RetryOptions,
  RiskFilter,
  SiteStatus,
  UpdateReceipt,
  UpdateRequest,
} from '../api/schemas.ts';
import type { Summaries, SummaryFilter } from '../api/summaries.ts';
import type { TerminalAccess } from '../api/terminal.ts';
import type { AskedOptions } from '../job-options/schemas.ts';
import { DEPENDENCY_KINDS } from '../model/dependencies.ts';
import { badInput } from '../model/errors.ts';
import { requireMembership, requireOwner, type Caller } from './access/caller.ts';
import type { BrokerParts } from './broker.ts';
import { cancelAll } from './changes/cancel.ts';
import { promiseScore } from './history/score.ts';
import { prune } from './prune/prune.ts';
import { Retry } from './changes/retry.ts';
import { Update } from './changes/update.ts';
import { deadlineRisks } from './queries/deadline-risks.ts';
import { jobExplanation } from './queries/explanation.ts';
import { allOf, listJobs, statusesOf, type JobPages } from './queries/listing.ts';
import { logFile, readPiece } from './queries/logs.ts';
import { Lookup } from './queries/lookup.ts';
import { siteStatuses } from './queries/site-views.ts';
import { viewOf } from './queries/submission-view.ts';
import { suggestionFor } from './queries/suggestion.ts';
import { summariesOf } from './queries/summaries.ts';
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

  async update(id: string, request: UpdateRequest): Promise<UpdateReceipt> {
    const { lookup, parts } = this;
    const { slicer, locks } = parts;
    if (request.bestEffort && request.acceptOffer)
      throw badInput('choose one of bestEffort and acceptOffer');
    const named = await slicer.run(lookup.settledIds([id]));
    const lists = await slicer.run(lookup.settledLists(request.changes));
    const stated = DEPENDENCY_KINDS.some((kind) => request.changes[kind]) && lists;
    const changes = { ...request.changes, ...stated };
    return locks.hold(await slicer.run(lookup.locksOn(named)), () => {
      requireMembership(this.caller, parts.store);
      return new Update(parts, lookup.canonicalId(id), { ...request, changes }).run();
    });
  }

  async cancelledDependants(ids: readonly string[], options: RetryOptions = {}): Promise<string[]> {
    const { lookup, parts } = this;
    const named = await parts.slicer.run(lookup.settledIds(ids));
    return parts.slicer.run(new Retry(parts, {}, options).dependants(named, lookup));
  }

  retry(
    ids: readonly string[],
    changes: AskedOptions = {},
    options: RetryOptions = {},
  ): Promise<JobPages> {
    const { lookup, parts } = this;
    const { dispatcher } = parts;
    return this.changeJobs(ids, async (named) => {
      requireMembership(this.caller, this.parts.store);
      await dispatcher.change(parts.scheduler.writeDrops());
      const retry = new Retry(parts, changes, options);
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

  async summaries(filter: SummaryFilter = {}): Promise<Summaries> {
    const { lookup, parts } = this;
    const { id, name, user, state: shownState, held, skipped, after } = filter;
    const query = {
      id: id && lookup.canonicalId(id),
      name,
      user,
      shownState,
      held,
      skipped,
      after,
    };
    return parts.slicer.run(summariesOf(lookup.restrict(query), filter, parts));
  }

  async job(id: string): Promise<JobDetail> {
    const { lookup, parts } = this;
    const { detail } = await parts.slicer.run(viewOf(lookup.canonicalId(id), parts));
    return { ...detail, suggestion: await parts.slicer.run(suggestionFor(detail, parts)) };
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
