import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Job, Reservation, Round } from '../../engine/policy.ts';
import { SECOND_MS } from '../../model/units.ts';
import { proposeInGap, rearrangeAround, MOST_MOVED } from './propose.ts';

/** How long a job stays reserved in a paused pool, if its deadline allows. Most pauses are shorter. */
const PATIENCE_MS = 30 * SECOND_MS;
/** The most jobs that are placed in one round. */
const EFFORT_PER_ROUND = 1000;
/** How many attempts to move other reservations may fail after a fault. They are slow. */
const FAILED_REARRANGEMENTS = 50;
/** After a job ends, jobs that found no room before are tried again, until this many have failed. */
const FAILED_RETRIES = 16;

/**
 * Finds new reservations for firm promises that have lost theirs, or have them in a paused pool. They are
 * tried least slack first, before any other job is given room.
 */
export class ReservationRepair {
  private untried = new OrderedSet<Job>();
  private failed = new OrderedSet<Job>();
  private capacityChanged = false;
  private roomFreed = false;
  private lookAtPausedMs = Infinity;
  private rearrangementsLeft = 0;
  private effort = 0;

  /** @param onFailure is called for each job that is left with no reservation. */
  constructor(private readonly onFailure?: (job: Job) => void) {}

  onEnd(job: Job): void {
    this.roomFreed = true;
    this.failed.delete(job);
  }

  onCapacity(): void {
    this.capacityChanged = true;
  }

  /** Call it first in every round. */
  run(round: Round): void {
    if (this.capacityChanged) this.reconsiderAll();
    for (const job of round.unbacked) {
      if (job.reservation) this.lookAtPausedMs = -Infinity;
      else this.enqueue(job);
    }
    if (round.nowMs >= this.lookAtPausedMs) this.enqueuePaused(round);
    round.wakeAt(this.lookAtPausedMs);
    this.effort = 0;
    round.putPromisesFirst(() => this.tryUntried(round) && this.retryFailed(round));
  }

  private enqueue(job: Job): void {
    this.failed.delete(job);
    this.untried.add(job, lastStartMs(job));
    this.rearrangementsLeft = FAILED_REARRANGEMENTS;
  }

  private reconsiderAll(): void {
    this.capacityChanged = false;
    this.lookAtPausedMs = -Infinity;
    this.rearrangementsLeft = FAILED_REARRANGEMENTS;
    if (this.failed.size > this.untried.size)
      [this.untried, this.failed] = [this.failed, this.untried];
    for (const job of this.failed) this.enqueue(job);
  }

  private enqueuePaused(round: Round): void {
    this.lookAtPausedMs = Infinity;
    if (!round.pools.some(({ availability }) => availability === 'paused')) return;
    for (const reservation of round.reservations) {
      const { job, pool } = reservation;
      if (pool.availability !== 'paused' || job.pools.length === 1 || !backsPromise(job)) continue;
      const untilMs = pool.pausedMs + PATIENCE_MS;
      if (round.nowMs >= untilMs || !canWait(reservation, untilMs, round)) this.enqueue(job);
      else this.lookAtPausedMs = Math.min(this.lookAtPausedMs, untilMs);
    }
  }

  /** Returns whether it has finished. */
  private tryUntried(round: Round): boolean {
    for (let job = this.untried.first; job; job = this.untried.first) {
      if (this.effort++ >= EFFORT_PER_ROUND) return false;
      this.untried.delete(job);
      if (!isUnbacked(job) || this.reserve(job, round)) continue;
      this.failed.add(job, lastStartMs(job));
      if (!job.reservation) this.onFailure?.(job);
    }
    return true;
  }

  /** Returns whether it has finished. */
  private retryFailed(round: Round): boolean {
    if (!this.roomFreed || this.failed.size === 0) return true;
    let failures = 0;
    this.rearrangementsLeft = 1;
    for (const job of this.failed) {
      if (this.effort++ >= EFFORT_PER_ROUND) return false;
      if (!isUnbacked(job) || isTooLate(job, round) || this.reserve(job, round))
        this.failed.delete(job);
      else if (++failures === FAILED_RETRIES) break;
    }
    this.roomFreed = false;
    return true;
  }

  private reserve(job: Job, round: Round): boolean {
    if (!this.findRoom(job, round)) return false;
    // The job may be assigned to its old pool, so it goes back to the grid's queue.
    if (job.phase === 'assigned') round.recall(job);
    return true;
  }

  private findRoom(job: Job, round: Round): boolean {
    if (isTooLate(job, round) || !job.pools.some((pool) => round.canReserve(job, pool)))
      return false;
    const inGap = proposeInGap(job, round);
    if (inGap && !round.reserve(inGap.changes)) return true;
    if (this.rearrangementsLeft === 0) return false;
    this.effort += Math.min(MOST_MOVED, round.reservations.size);
    const proposal = rearrangeAround(job, round, (draft, moved) => draft.placeAll([job], moved));
    if (proposal && !round.reserve(proposal.changes)) return true;
    this.rearrangementsLeft--;
    return false;
  }
}

function lastStartMs({ dueMs, limitMs }: Job): number {
  return dueMs - limitMs;
}

function isTooLate(job: Job, { nowMs }: Round): boolean {
  return nowMs + job.limitMs > job.deadlineMs;
}

/** Whether the job has a firm promise, or a job with a deadline depends on it. */
function backsPromise({ promise, dueMs, deadlineMs }: Job): boolean {
  return promise?.kind === 'firm' || dueMs < deadlineMs;
}

function isUnbacked({ phase, run, reservation }: Job): boolean {
  return phase !== 'ended' && !run && (reservation?.pool.availability ?? 'paused') === 'paused';
}

/** Whether the job would still be in time, where it is and elsewhere, if the pause lasted until then. */
function canWait({ job, pool, startMs }: Reservation, untilMs: number, round: Round): boolean {
  const isInTime = (fromMs: number, where = pool) => fromMs + round.firmMs(job, where) <= job.dueMs;
  return (
    (startMs >= untilMs || isInTime(startMs + PATIENCE_MS)) &&
    job.pools.every((other) => isInTime(untilMs, other) || !isInTime(round.nowMs, other))
  );
}
