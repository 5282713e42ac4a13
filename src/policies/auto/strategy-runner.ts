import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Job, Pool, Round } from '../../engine/policy.ts';
import { debit } from '../../model/resources.ts';
import { MOST_UNRESERVED } from '../promising/admissions.ts';
import { soonestReservations, startReservedEarly } from '../promising/early-starts.ts';
import { fitsSomewhereNow, shadowOf } from '../shared/backfill.ts';
import { isFull, type Shadow } from '../shared/gap.ts';
import { FairOrder } from './fair-order.ts';
import { LongWaits } from './long-waits.ts';
import { isOutranked, Starter, type StarterParts } from './starter.ts';

/** How many jobs that seem to fit may fail to start before a round gives up. It bounds work on a deep queue. */
const MOST_MISSES = 200;
/** Urgent jobs whose sizes differ by less than about this factor go by their due times. */
const SIZE_CLASS_RATIO = 4;

interface Parts extends StarterParts {
  readonly fairness: number;
  readonly predictMs: Predictor;
}

/** Starts jobs under one strategy. The live policy and the learner's replays both run this. */
export class StrategyRunner {
  readonly order: FairOrder;
  readonly longWaits: LongWaits;
  private readonly starter: Starter;

  constructor(private readonly parts: Parts) {
    this.order = new FairOrder(parts.waitLimits.strategy, parts.fairness, parts.predictMs);
    this.starter = new Starter(parts);
    this.longWaits = new LongWaits(parts, this.starter);
  }

  copyFrom(original: StrategyRunner, copied: Copied): void {
    this.order.copyFrom(original.order, copied);
    this.longWaits.copyFrom(original.longWaits, copied);
  }

  onArrival(job: Job): void {
    this.order.add(job);
    this.longWaits.add(job);
  }

  onEnd(job: Job): void {
    if (job.phase !== 'ended') return this.longWaits.add(job);
    this.order.delete(job);
    this.longWaits.delete(job);
  }

  /** Call it once the round's arrivals have been admitted. */
  dispatch(round: Round): void {
    const { admissions, waitLimits } = this.parts;
    if (this.order.adopt(waitLimits.strategy)) round.reorder();
    this.startAssured(round);
    const overdue = this.longWaits.protect(round);
    // Reservations are moved for such a job when it can start, which is far quicker.
    admissions.retry(round, 'retry-in-gap');
    this.startUnreserved(round);
    const unreached = this.startInOrder(round, overdue);
    if (isBlockedByReservations(overdue) || isBlockedByReservations(unreached))
      startReservedEarly(round);
    waitLimits.idle.observe(round);
  }

  /** Starts jobs that have a promise at high odds but no reservation, in the order in which they were promised. */
  private startAssured(round: Round): void {
    if (isFull(round)) return;
    this.starter.beginPhase();
    for (const job of this.parts.admissions.assured.front(round))
      if (fitsSomewhereNow(job))
        this.starter.tryToStart(round, job, 'its promise has no reservation behind it');
  }

  /** Starts unreserved jobs that could still meet their deadlines, ahead of the rest of the queue. */
  private startUnreserved(round: Round): void {
    this.starter.beginPhase();
    // The sort is stable, so jobs of one class stay in order of due time.
    const bySize = this.unreservedThatFit(round)
      .map((job) => ({ job, size: this.sizeClassOf(job) }))
      .sort((a, b) => a.size - b.size || 0);
    for (const { job } of bySize)
      if (job.promise || !isOutranked(job, round))
        this.starter.tryToStart(round, job, 'its deadline has no reservation behind it');
  }

  /** Smallest first meets the most deadlines. A job with no limit has no reliable size, so it comes last. */
  private sizeClassOf(job: Job): number {
    if (job.limitMs === Infinity) return Infinity;
    return Math.floor(Math.log(job.cpus * this.parts.predictMs(job)) / Math.log(SIZE_CLASS_RATIO));
  }

  private unreservedThatFit(round: Round): Job[] {
    const { unreserved } = this.parts.admissions;
    if (unreserved.ready.size === 0 || isFull(round)) return [];
    return unreserved.ready.front(MOST_UNRESERVED).filter((job) => {
      // Other jobs leave the set when a retry finds them too late. Tasks of a capped array get no retries.
      const isCapped = job.array?.maxRunning !== undefined;
      if (isCapped && !job.promise && job.dueMs <= round.nowMs) unreserved.delete(job);
      return unreserved.has(job) && job.phase === 'queued' && fitsSomewhereNow(job);
    });
  }

  /** Starts jobs in queue order, with backfilling. Returns the job at which `MOST_MISSES` stopped it, if any. */
  private startInOrder(round: Round, overdue: Job | undefined): Job | undefined {
    const { queue, nowMs } = round;
    const { waitLimits, predictMs } = this.parts;
    if (isFull(round) || !queue.next(undefined, fitsSomewhereNow)) return undefined;
    let shadow: Shadow | undefined = overdue && shadowOf(round, overdue);
    let protecting = shadow !== undefined || !waitLimits.strategy.protectsHead;
    // Backfilling past the head goes by predicted run times. Past an overdue job it goes by limits, which are
    // certain.
    const lengthMs = (job: Job, pool: Pool) =>
      overdue
        ? pool.expectedMs(job)
        : pool.foreignWaitMs(job) +
          pool.overheadMs +
          pool.transferMs(job) +
          predictMs(job) / pool.speed;
    const outlasts = (job: Job, pool: Pool) =>
      pool === shadow?.pool && nowMs + lengthMs(job, pool) > shadow.atMs;

    const starts = (job: Job): boolean => {
      const allowed = (pool: Pool) =>
        pool.free.cpus - pool.heldBy(job).cpus >= waitLimits.headroom(job, pool) &&
        (!outlasts(job, pool) || pool.fitsBeside(job, shadow!));
      const claimIn = (pool: Pool) =>
        shadow?.claim && (outlasts(job, pool) ? shadow.claim : undefined);
      const why = 'it was the first in order that fitted';
      const pool = this.starter.tryToStart(round, job, why, allowed, claimIn);
      if (pool && outlasts(job, pool)) debit(shadow!.spare, pool.heldBy(job));
      return pool !== undefined;
    };

    this.starter.beginPhase();
    let misses = 0;
    const next = (after?: Job) => queue.next(after, protecting ? fitsSomewhereNow : undefined);
    for (let job = next(); job; job = next(job)) {
      if (starts(job)) continue;
      if (++misses === MOST_MISSES) {
        // Reservations may have blocked those jobs, so start reserved jobs now, or the pool could idle until they are
        // due.
        for (const { job: reserved } of soonestReservations(round))
          if (reserved.phase === 'queued' && fitsSomewhereNow(reserved)) starts(reserved);
        return job;
      }
      if (protecting || job.reservation || fitsSomewhereNow(job)) continue;
      shadow = shadowOf(round, job);
      protecting = shadow !== undefined;
    }
    return undefined;
  }
}

/** Whether a waiting job fits now, but has no limit or is a task, so that every reservation may be blocking it. */
function isBlockedByReservations(job: Job | undefined): boolean {
  if (!job || job.run) return false;
  return (job.limitMs === Infinity || job.array !== undefined) && fitsSomewhereNow(job);
}
