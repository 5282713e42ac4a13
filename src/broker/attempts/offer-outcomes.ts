/** Holds partners to their offers. What is still open is stored with the attempt, so a restart forgets no miss. */
import type { Outcome, Run } from '../../engine/policy.ts';
import { freshOffer } from '../../engine/state/foreign-queue.ts';
import { asPoolState } from '../../engine/state/pool.ts';
import type { OfferRecord } from '../../engine/waits/offer-record.ts';
import type { EndReport } from '../../sites/site.ts';
import type { NewAttempt, TakenOffer } from '../store/records.ts';
import type { AttemptsContext } from './attempts.ts';

/** The offer that a job's first run rests on. The partner was asked about one job, so an array tests nothing. */
export function offerTakenBy({ job, pool, startMs, transferMs }: Run): TakenOffer | null {
  const offer = freshOffer(job, pool, startMs);
  if (!offer || job.array || (offer.pool ?? pool.name) !== pool.name) return null;
  const { startInMs, finishInMs, probability } = offer;
  const offeredMs = Math.max(0, job.submitMs + startInMs - startMs);
  const start = { sentMs: startMs + transferMs, offeredMs };
  const isPromised = asPoolState(pool).foreign?.promisedChance(job, startMs) !== undefined;
  return isPromised && probability !== undefined
    ? { start, promise: { probability, deadlineMs: job.dueMs, runMs: finishInMs - startInMs } }
    : { start };
}

/** Every method runs within a step. */
export class OfferOutcomes {
  constructor(private readonly context: Pick<AttemptsContext, 'store' | 'fleet' | 'afterCommit'>) {}

  onBegin(attempt: NewAttempt, begunMs: number): void {
    const { start, promise } = this.openFor(attempt);
    if (!start) return;
    const waitedMs = Math.max(0, begunMs - start.sentMs);
    this.settle(attempt, { promise }, (record) => record.onStart(start.offeredMs, waitedMs));
  }

  /** A promise is broken once the partner says, after the deadline, that the job has not ended. */
  review(attempt: NewAttempt): void {
    const { start, promise } = this.openFor(attempt);
    const { report, reportedMs = 0 } = this.context.fleet.health(attempt.site) ?? {};
    if (!promise || reportedMs <= promise.deadlineMs) return;
    const listed = report?.queues?.[attempt.pool]?.jobs.find(({ id }) => id === attempt.tag);
    if (!listed || listed.endMs !== undefined) return;
    this.settle(attempt, { start }, (record) => record.onPromise(promise.probability, false));
  }

  onEnd(attempt: NewAttempt, report: EndReport, outcome: Outcome, nowMs: number): void {
    const { how, startedMs, endedMs = nowMs } = report;
    if (startedMs !== undefined) this.onBegin(attempt, startedMs);
    const { start, promise } = this.openFor(attempt);
    if (!start && !promise) return;
    this.settle(attempt, {}, (record) => {
      if (start && how === 'unstarted')
        record.onStart(start.offeredMs, endedMs - start.sentMs, false);
      if (!promise) return;
      const soonestMs = endedMs + (how === 'unstarted' ? promise.runMs : 0);
      const partnerFailed = how === 'lost' || how === 'site-fault' || how === 'refused';
      if (partnerFailed || soonestMs > promise.deadlineMs)
        record.onPromise(promise.probability, false);
      else if (outcome === 'completed') record.onPromise(promise.probability, true);
    });
  }

  private openFor({ offer, jobId: id, number: attempt }: NewAttempt): TakenOffer {
    return (offer && this.context.store.attempts.latest({ id, attempt })?.offer) ?? {};
  }

  private settle(attempt: NewAttempt, left: TakenOffer, tell: (record: OfferRecord) => void) {
    const { store, fleet, afterCommit } = this.context;
    store.attempts.setOffer(attempt, (left.start ?? left.promise) ? left : null);
    // The model outlasts a step that fails, and that step's news is taken again.
    afterCommit(() => fleet.updateOffers(attempt, tell));
  }
}
