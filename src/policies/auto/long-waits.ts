import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Copied, Job, Reservation, Round } from '../../engine/policy.ts';
import { proposeForOverdue, proposeSooner } from '../promising/propose.ts';
import { fitsSomewhereNow, shadowOf } from '../shared/backfill.ts';
import { poolsUp } from '../shared/pool-estimates.ts';
import { isOutranked, type Starter, type StarterParts } from './starter.ts';

/** A job is wide if it needs this share of every pool that it can use. Room for it is rare, and slow to clear. */
const WIDE_SHARE = 0.4;
/** Shares of a long wait. A wide job takes free room after the first, and is reserved if it would wait past the second. */
const WIDE_WAITS = { toTakeRoom: 0.3, toReserve: 0.8 };
/** How many of the oldest jobs a round looks at. It bounds work on a deep queue. */
const MOST_SEEN = { waiting: 200, wide: 20 };

/** Keeps smaller jobs and newer promises from passing a job for ever. It has the first call on freed room. */
export class LongWaits {
  /** Jobs that have not started, oldest first. */
  private readonly waiting = new OrderedSet<Job>();
  private readonly wide = new OrderedSet<Job>();

  constructor(
    private readonly parts: StarterParts,
    private readonly starter: Starter,
  ) {}

  copyFrom(original: LongWaits, { jobs }: Copied): void {
    this.waiting.copyFrom(original.waiting, jobs);
    this.wide.copyFrom(original.wide, jobs);
  }

  someoneIsOverdue(): boolean {
    const oldest = this.waiting.first;
    return oldest !== undefined && oldest.submitMs <= this.parts.waitLimits.overdueHorizonMs;
  }

  add(job: Job): void {
    this.waiting.add(job);
    const isWide = job.pools.every((pool) => pool.size.cpus > 2 && pool.shareOf(job) >= WIDE_SHARE);
    if (isWide) this.wide.add(job);
  }

  delete(job: Job): void {
    this.waiting.delete(job);
    this.wide.delete(job);
  }

  /** Starts or reserves jobs that have waited long. Returns the first overdue one that gets neither, for backfilling to protect. */
  protect(round: Round): Job | undefined {
    this.starter.beginPhase();
    const overdue = this.protectOverdue(round);
    if (!overdue) this.protectWide(round);
    return overdue;
  }

  private protectOverdue(round: Round): Job | undefined {
    const { waitLimits } = this.parts;
    let seen = 0;
    let hasAdvanced = false;
    for (const job of this.waiting) {
      if (job.run) this.delete(job);
      else if (job.submitMs > waitLimits.overdueHorizonMs || ++seen > MOST_SEEN.waiting) break;
      if (waitLimits.overdueAtMs(job) > round.nowMs || !isWaitingForRoom(job, round)) continue;
      if (this.starter.tryToStart(round, job, 'it had waited long enough')) continue;
      if (!job.reservation && !this.reserve(job, round)) return job;
      if (!hasAdvanced) this.advance(job.reservation!, round);
      hasAdvanced = true;
    }
    return undefined;
  }

  private protectWide(round: Round): void {
    const { longWaitMs } = this.parts.waitLimits;
    let seen = 0;
    for (const job of this.wide) {
      if (job.run) this.delete(job);
      else if (++seen > MOST_SEEN.wide) return;
      if (!isWaitingForRoom(job, round)) continue;
      const mayTakeRoom = round.nowMs - job.submitMs >= WIDE_WAITS.toTakeRoom * longWaitMs;
      const why = 'it is wide, and there was room for it';
      if (mayTakeRoom && fitsSomewhereNow(job) && this.starter.tryToStart(round, job, why))
        continue;
      if (job.reservation || round.reservations.size === 0) continue;
      const roomMs = shadowOf(round, job)?.atMs ?? -Infinity;
      if (roomMs - job.submitMs >= WIDE_WAITS.toReserve * longWaitMs) this.reserve(job, round);
    }
  }

  /** Reservations go ahead of any unreserved job, so if there are any, a job that is to be protected needs one too. */
  private reserve(job: Job, round: Round): boolean {
    if (round.reservations.size === 0) return false;
    const proposal = proposeForOverdue(job, round, this.parts.admissions.preferences);
    return proposal !== undefined && !round.reserve(proposal.changes);
  }

  /** Moves a reservation up into the room that jobs have left by ending early, before newer jobs take it. */
  private advance(reservation: Reservation, round: Round): void {
    const { job, pool, startMs } = reservation;
    if ((pool.firstRoom(job, round.nowMs)?.atMs ?? Infinity) >= startMs) return;
    const { preferences, moves } = this.parts.admissions;
    const proposal = proposeSooner(reservation, round, preferences, moves.spendOnAll(round));
    if (proposal) round.reserve(proposal.changes);
  }
}

function isWaitingForRoom(job: Job, round: Round): boolean {
  return job.phase === 'queued' && !isOutranked(job, round) && poolsUp(job).length > 0;
}
