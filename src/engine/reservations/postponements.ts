import type { ActiveReservation } from '../state/entry.ts';
import { leftByRuns } from './ledger.ts';
import type { PoolState } from '../state/pool.ts';
import type { State } from '../state/state.ts';
import type { Timeline } from './timeline.ts';

const RESERVATIONS_PER_ROUND = 2000;

/**
 * Moves reservations that missed their start, as after a pause or a restart, and those that are then in their
 * way. Order and nodes are kept, so none moves by more than the first was late.
 * A reservation is dropped if moving it would miss a firm deadline, or if it is late only because of a
 * dependency in another pool. The policy must then find it new room.
 */
export class Postponements {
  private work: Generator<undefined, void> | undefined;
  private lastRoundMs = -Infinity;

  constructor(private readonly state: State) {}

  /** Starts or continues the work, which may take several rounds. Call it first in every round. */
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
    const { state } = this;
    const { ledger, nowMs } = state;
    if ((ledger.reservations.first?.startMs ?? Infinity) >= nowMs) return false;
    // A late reservation that only waits for room can stay: the rest of its time still keeps other jobs out.
    const isPressing = (reservation: ActiveReservation) => {
      const { job, pool, startMs, endMs } = reservation;
      return (
        nowMs - startMs > state.launchMs(job) &&
        pool.availability !== 'paused' &&
        job.phase !== 'held' &&
        (endMs <= nowMs || pool.hasRoomForReserved(reservation))
      );
    };
    const found = ledger.reservations.find(
      (reservation) => reservation.startMs >= nowMs || isPressing(reservation),
    );
    return found !== undefined && found.startMs < nowMs;
  }

  /** Checks the reservations that start by `untilMs`, and later ones that a moved reservation may overlap. */
  private *postponeAll(untilMs: number, lastRoundMs: number): Generator<undefined, void> {
    const { state } = this;
    const { ledger } = state;
    /** By pool, the capacity left by the runs and by the reservations checked so far. */
    const rooms = new Map<PoolState, Timeline>();
    /** The pools in which a reservation has been moved. */
    const delayed = new Set<PoolState>();
    const hasConflicts = untilMs > state.nowMs;
    let seen = 0;
    for (const reservation of ledger.reservations) {
      if (reservation.startMs > untilMs) return;
      if (++seen % RESERVATIONS_PER_ROUND === 0) yield;
      const { job, pool } = reservation;
      if (job.run) rooms.get(job.run.pool)?.take(job.run.held, state.nowMs, job.run.firmEndMs);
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

  /** Keeps, moves or drops one reservation. Returns its new end if it was moved. */
  private postpone(
    reservation: ActiveReservation,
    room: Timeline,
    mayPush: boolean,
  ): number | undefined {
    const { state } = this;
    const { ledger, nowMs } = state;
    const { job, pool, endMs, held } = reservation;
    const lengthMs = endMs - reservation.startMs;
    const dueMs = Math.max(nowMs, reservation.startMs);
    const fromMs = Math.max(dueMs, ledger.readyMs(job));
    const onTime = fromMs === dueMs && nowMs - reservation.startMs <= state.launchMs(job);
    if (onTime && room.fits(held, dueMs, endMs)) {
      room.take(held, dueMs, endMs);
      return undefined;
    }

    const startMs = room.earliestStart(held, lengthMs, fromMs);
    const mustEndMs = job.promise?.kind === 'firm' ? job.deadlineMs : Infinity;
    if (mayPush && startMs < Infinity && startMs + lengthMs <= mustEndMs) {
      room.take(held, startMs, startMs + lengthMs);
      ledger.postpone(reservation, startMs, nowMs);
      state.report(job);
      return startMs + lengthMs;
    }
    if (startMs + pool.transferMs(job) + state.allowedMs(job, pool, pool.price) <= endMs) {
      // It still fits its reservation, by using the time that was allowed for launching and stopping it.
      room.take(held, startMs, endMs);
    } else {
      ledger.drop(job, nowMs);
      state.reportLost([job, ...ledger.dropDependants([job], nowMs)]);
    }
    return undefined;
  }
}
