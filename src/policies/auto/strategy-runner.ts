import type { Predictor } from '../../engine/forecast/expected-run.ts';
import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Copied, Job, Pool, Reservation, Round } from '../../engine/policy.ts';
import { debit, fitsWithin } from '../../model/resources.ts';
import { MOST_UNRESERVED, type Admissions } from '../promising/admissions.ts';
import { soonestReservations, startReservedEarly } from '../promising/early-starts.ts';
import { NO_PREFERENCES, type Proposal } from '../promising/proposal.ts';
import { TUNE } from '../../methods/tune.ts';
import { proposeSooner, proposeForOverdue, rearrange, rearrangeAround } from '../promising/propose.ts';
import { cheapestSafeFirst } from '../promising/price-limits.ts';
import { fitsSomewhereNow, shadowOf } from '../shared/backfill.ts';
import { isSoonerElsewhere, poolsUp } from '../shared/pool-estimates.ts';
import { isFull, type Shadow } from '../shared/gap.ts';
import { comparePools } from '../shared/placement.ts';
import { FairOrder } from './fair-order.ts';
import type { WaitLimits } from './wait-limits.ts';

/** How often each phase of a round may try moving reservations to let a job start, which is slow. */
const REARRANGEMENTS = 2;
/** How many jobs that seem to fit may fail to start before a round gives up. It bounds work on a deep queue. */
const MOST_MISSES = 200;

interface Parts {
  readonly fairness: number;
  readonly waitLimits: WaitLimits;
  readonly admissions: Admissions;
  readonly predictMs: Predictor;
  /** Says why a job is started. */
  readonly explain?: (why: string) => string;
}

/** Starts jobs under one strategy. The live policy and the learner's replays both run this. */
export class StrategyRunner {
  readonly order: FairOrder;
  /** Jobs that have not started, oldest first. */
  private readonly waiting = new OrderedSet<Job>();

  /** Wide jobs with no reservation, oldest first. */
  private readonly wide = new OrderedSet<Job>();
  private rearrangementsLeft = 0;

  constructor(private readonly parts: Parts) {
    this.order = new FairOrder(parts.waitLimits.strategy, parts.fairness, parts.predictMs);
  }

  copyFrom(original: StrategyRunner, copied: Copied): void {
    this.order.copyFrom(original.order, copied);
    this.waiting.copyFrom(original.waiting, copied.jobs);
    this.wide.copyFrom(original.wide, copied.jobs);
  }

  someoneIsOverdue(): boolean {
    const oldest = this.waiting.first;
    return oldest !== undefined && oldest.submitMs <= this.parts.waitLimits.overdueHorizonMs;
  }

  onArrival(job: Job): void {
    this.order.add(job);
    if (job.pools.every((pool) => pool.shareOf(job) >= (TUNE.wide ?? 0.25))) this.wide.add(job);
    this.waiting.add(job);
  }

  onEnd(job: Job): void {
    if (job.phase !== 'ended') {
      this.waiting.add(job);
      return;
    }
    this.order.delete(job);
    this.wide.delete(job);
    this.waiting.delete(job);
  }

  /** Call it once the round's arrivals have been admitted. */
  dispatch(round: Round): void {
    if (this.order.adopt(this.parts.waitLimits.strategy)) round.reorder();
    this.startLongWaiting(round);
    this.startUnreserved(round);
    this.reserveForWide(round);
    const overdue = this.protectOverdue(round);
    const unreached = this.startInOrder(round, overdue);
    if (isBlockedByReservations(overdue) || isBlockedByReservations(unreached))
      startReservedEarly(round);
    this.parts.waitLimits.idle.observe(round);
  }

  /** Starts jobs that have a deadline but no reservation, ahead of the rest of the queue. */
  private startUnreserved(round: Round): void {
    const { admissions } = this.parts;
    const ready: Job[] = [];
    let seen = 0;
    for (const job of isFull(round) ? [] : admissions.unreserved.ready) {
      if (++seen > MOST_UNRESERVED) break;
      // Other jobs leave the set when a retry finds them too late. Tasks of a capped array get no retries.
      const isCapped = job.array?.maxRunning !== undefined;
      if (isCapped && !job.promise && job.dueMs <= round.nowMs) admissions.unreserved.delete(job);
      else if (job.phase === 'queued' && fitsSomewhereNow(job)) ready.push(job);
    }
    this.rearrangementsLeft = REARRANGEMENTS;
    // Smallest first meets the most deadlines. A job with no limit has no reliable size, so it goes by its due time.
    const dueMs = (job: Job) => (job.limitMs === Infinity ? job.dueMs : -Infinity);
    for (const job of ready.sort((a, b) => dueMs(a) - dueMs(b) || this.order.compare(a, b))) {
      if (job.promise || !this.isOutranked(job, round))
        this.tryToStart(round, job, 'its deadline has no reservation behind it', true);
    }
  }

  /**
   * Starts or reserves jobs that have waited too long. Returns the first that gets neither, for backfilling
   * to protect.
   */
  private protectOverdue(round: Round): Job | undefined {
    const { waitLimits } = this.parts;
    let seen = 0;
    let advancesLeft = TUNE.adv ?? 1;
    for (const job of this.waiting) {
      if (job.run) this.waiting.delete(job);
      else if (job.submitMs > waitLimits.overdueHorizonMs || ++seen > MOST_MISSES) break;
      if (waitLimits.overdueAtMs(job) > round.nowMs) continue;
      if (job.phase !== 'queued' || this.isOutranked(job, round) || poolsUp(job).length === 0)
        continue;
      if (this.tryToStart(round, job, 'it had waited long enough', false)) continue;
      if (job.reservation) {
        if (advancesLeft-- > 0) this.advance(round, job.reservation);
        continue;
      }
      // Reservations go ahead of any unreserved job, so if there are any, this job needs one too.
      const proposal =
        round.reservations.size > 0 ? proposeForOverdue(job, round, waitLimits) : undefined;
      if (!proposal || round.reserve(proposal.changes)) return job;
    }
    return undefined;
  }

  private startLongWaiting(round: Round): void {
    const { waitLimits } = this.parts;
    if (isFull(round)) return;
    this.rearrangementsLeft = REARRANGEMENTS;
    let seen = 0;
    const horizon = round.nowMs - (TUNE.opp ?? 0.3) * waitLimits.longWaitMs;
    for (const job of this.waiting) {
      if (job.run) this.waiting.delete(job);
      else if (job.submitMs > horizon || ++seen > MOST_MISSES) break;
      if (job.phase !== 'queued' || !fitsSomewhereNow(job) || this.isOutranked(job, round)) continue;
      const isOverdue = waitLimits.overdueAtMs(job) <= round.nowMs;
      if (!isOverdue && !job.pools.every((pool) => pool.shareOf(job) >= (TUNE.wide ?? 0.25))) continue;
      this.free = isOverdue && TUNE.free === 1;
      this.tryToStart(round, job, 'it had waited long enough', true);
      this.free = false;
    }
  }
  private free = false;
  private ahead(job: Job) {
    const { waitLimits } = this.parts;
    return { ...NO_PREFERENCES, latestStartMs: (other: Job) => other.sequence <= job.sequence || (TUNE.young && waitLimits.overdueAtMs(other) <= waitLimits.nowMs) ? waitLimits.latestStartMs(other) : Infinity };
  }

  private reserveForWide(round: Round): void {
    const { waitLimits } = this.parts;
    if (round.reservations.size === 0) return;
    let seen = 0;
    for (const job of this.wide) {
      if (++seen > 20) return;
      if (job.phase === 'held') continue;
      if (!job.run && !job.reservation && (shadowOf(round, job)?.atMs ?? 0) < job.submitMs + (TUNE.room ?? 1e9) * waitLimits.longWaitMs) continue;
      this.wide.delete(job);
      if (job.run || job.reservation) continue;
      const proposal = proposeForOverdue(job, round, waitLimits);
      if (proposal) round.reserve(proposal.changes);
    }
  }

  /** Moves a reservation up into the room that jobs have left by ending early, before newer jobs take it. */
  private advance(round: Round, reservation: Reservation): void {
    const { job, pool, startMs } = reservation;
    if ((pool.firstRoom(job, round.nowMs)?.atMs ?? Infinity) >= startMs) return;
    const proposal = proposeSooner(reservation, round, TUNE.advfree ? this.ahead(job) : this.parts.waitLimits, TUNE.advfree ? true : this.parts.admissions.moves.spend(round));
    if (proposal) round.reserve(proposal.changes);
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
        pool.free.cpus - job.cpus >= waitLimits.headroom(job, pool) &&
        (!outlasts(job, pool) || fitsWithin(job, shadow!.spare));
      const why = 'it was the first in order that fitted';
      const pool = this.tryToStart(round, job, why, true, allowed);
      if (pool && outlasts(job, pool)) debit(shadow!.spare, job);
      return pool !== undefined;
    };

    this.rearrangementsLeft = REARRANGEMENTS;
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

  /** Returns the pool where the job started, if it did. */
  private tryToStart(
    round: Round,
    job: Job,
    why: string,
    mayRearrange: boolean,
    allowed?: (pool: Pool) => boolean,
  ): Pool | undefined {
    const open = this.parts.admissions.priceLimits.poolsFor(job, round);
    const free = open.filter(
      (pool) =>
        fitsWithin(job, pool.free) &&
        (allowed?.(pool) ?? true) &&
        !isSoonerElsewhere(job, pool, open, round, round.queue.size - 1),
    );
    if (free.length === 0) return undefined;
    const tightest = this.parts.waitLimits.strategy.placement === 'tightest';
    free.sort(
      (a, b) =>
        (tightest && (a.expectedMs(job) - b.expectedMs(job) || a.free.cpus - b.free.cpus)) ||
        comparePools(job, a, b),
    );
    const pools = cheapestSafeFirst(job, free, round);
    const pool =
      pools.find((candidate) => round.canStart(job, candidate)) ??
      (mayRearrange
        ? pools.find((candidate) => this.moveReservationsFor(round, job, candidate))
        : undefined);
    if (!pool) return undefined;
    return round.start(job, pool, { reason: this.parts.explain?.(why) }) ? undefined : pool;
  }

  /** Moves reservations, each within its deadline, so that the job can start now. */
  private moveReservationsFor(round: Round, job: Job, pool: Pool): boolean {
    if (pool.site.foreignQueue || this.rearrangementsLeft-- <= 0) return false;
    if (!this.free && (!job.promise || job.reservation)) if (!this.parts.admissions.moves.spend(round)) return false;
    const fill = (draft: Proposal, moved: Job[]) =>
      draft.pin(job, pool, round.nowMs) && draft.placeAll([], moved);
    const isUnbacked = job.promise?.kind === 'firm' && !job.reservation;
    const proposal = isUnbacked
      ? rearrangeAround(job, round, fill)
      : rearrange(round, this.free || (job.promise?.kind === 'likely' && TUNE.nopref) ? this.ahead(job) : this.parts.waitLimits, [], fill);
    return (
      proposal !== undefined &&
      !round.reserve(proposal.changes.filter((change) => change.job !== job || job.reservation))
    );
  }

  private isOutranked(job: Job, { queue }: Round): boolean {
    return (queue.next()?.priority ?? 0) > job.priority;
  }
}

/** Whether a waiting job fits now, but has no limit or is a task, so that every reservation may be blocking it. */
function isBlockedByReservations(job: Job | undefined): boolean {
  if (!job || job.run) return false;
  return (job.limitMs === Infinity || job.array !== undefined) && fitsSomewhereNow(job);
}
