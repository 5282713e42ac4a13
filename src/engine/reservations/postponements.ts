import type { ActiveReservation } from '../state/entry.ts';
import { leftByRuns } from './ledger.ts';
import type { PoolState } from '../state/pool.ts';
import type { State } from '../state/state.ts';
import type { Timeline } from './timeline.ts';

const RESERVATIONS_PER_ROUND = 2000;

/**
 * Makes room for reservations that have missed their starts, as after a pause or a restart. They and
 * those behind them keep their order, so none moves by more than the first was late. One that would
 * then miss a firm deadline is dropped, and delays no other. So is one that is late only because
 * it waits for a job in another pool: the policy must find it room that breaks no other promise.
 */
export class Postponements {
  private work: Generator<undefined, void> | undefined;
  private lastRoundMs = -Infinity;

  constructor(private readonly state: State) {}

  /** Call it first in every round. */
  advance(): void {
    const { state } = this;
    const { lastRoundMs } = this;
    this.lastRoundMs = state.nowMs;
    if (!this.work) {
      const conflictsUntilMs = state.ledger.takeConflicts();
      if (conflictsUntilMs <= state.nowMs && !this.anyIsLate()) return;
      this.work = this.postponeAll(Math.max(state.nowMs, conflictsUntilMs), lastRoundMs);
    }
    if (this.work.next().done) this.work = undefined;
    state.postponing = this.work !== undefined;
    state.postponedMs = state.nowMs;
  }

  private anyIsLate(): boolean {
    const { ledger, nowMs, overheads } = this.state;
    const lateMs = nowMs - overheads.launchMs;
    if ((ledger.reservations.first?.startMs ?? Infinity) >= lateMs) return false;
    // While a job waits for room, what is left of its slot keeps others out.
    const isPressing = ({ job, pool, endMs }: ActiveReservation) =>
      pool.availability !== 'paused' &&
      job.phase !== 'held' &&
      (endMs <= nowMs || pool.hasRoomFor(job));
    const found = ledger.reservations.find(
      (reservation) => reservation.startMs >= lateMs || isPressing(reservation),
    );
    return found !== undefined && found.startMs < lateMs;
  }

  /** Goes through the holds that start by `untilMs`, and on for as long as a moved one may be in the way. */
  private *postponeAll(untilMs: number, lastRoundMs: number): Generator<undefined, void> {
    const { state } = this;
    const { ledger } = state;
    /** What is left by the runs, and by the holds that have been dealt with. */
    const rooms = new Map<PoolState, Timeline>();
    /** The pools whose holds may push each other back. */
    const delayed = new Set<PoolState>();
    const hasConflicts = untilMs > state.nowMs;
    let seen = 0;
    for (const reservation of ledger.reservations) {
      if (reservation.startMs > untilMs) return;
      if (++seen % RESERVATIONS_PER_ROUND === 0) yield;
      const { job, pool } = reservation;
      if (job.run) rooms.get(job.run.pool)?.take(job, state.nowMs, job.run.firmEndMs);
      if (job.reservation !== reservation || pool.availability === 'paused') continue;
      if (!rooms.has(pool)) rooms.set(pool, leftByRuns(pool));
      const { startMs } = reservation;
      const wasMissed =
        startMs <= pool.resumedMs || (startMs > lastRoundMs && startMs < state.nowMs);
      const mayPush = job.after.length === 0 || hasConflicts || wasMissed || delayed.has(pool);
      const endMs = this.postpone(reservation, rooms.get(pool)!, mayPush);
      if (endMs === undefined) continue;
      untilMs = Math.max(untilMs, endMs);
      delayed.add(pool);
    }
  }

  /** Returns the hold's new end, if it has moved. */
  private postpone(
    reservation: ActiveReservation,
    room: Timeline,
    mayPush: boolean,
  ): number | undefined {
    const { state } = this;
    const { ledger, nowMs, overheads } = state;
    const { job, pool, endMs } = reservation;
    const lengthMs = endMs - reservation.startMs;
    const dueMs = Math.max(nowMs, reservation.startMs);
    const fromMs = Math.max(dueMs, ledger.readyMs(job));
    const onTime = fromMs === dueMs && nowMs - reservation.startMs <= overheads.launchMs;
    if (onTime && room.fits(job, dueMs, endMs)) {
      room.take(job, dueMs, endMs);
      return undefined;
    }

    const startMs = room.earliestStart(job, lengthMs, fromMs);
    const mustEndMs = job.promise?.kind === 'firm' ? job.deadlineMs : Infinity;
    if (mayPush && startMs < Infinity && startMs + lengthMs <= mustEndMs) {
      room.take(job, startMs, startMs + lengthMs);
      ledger.postpone(reservation, startMs, nowMs);
      state.report(job);
      return startMs + lengthMs;
    }
    if (startMs + pool.transferMs(job) + state.allowedMs(job, pool, pool.price) <= endMs) {
      // The time allowed for launching and stopping the job makes up for the delay.
      room.take(job, startMs, endMs);
    } else {
      ledger.drop(job, nowMs);
      state.reportLost([job, ...ledger.dropDependants([job], nowMs)]);
    }
    return undefined;
  }
}
