import type { Dependencies } from '../state/dependencies.ts';
import type { ActiveRun, Entry, ActiveReservation } from '../state/entry.ts';
import { never, notYet } from '../refusals/filters.ts';
import type { Refusal } from '../policy.ts';
import type { PoolState } from '../state/pool.ts';
import { SortedList } from '../containers/sorted-list.ts';
import { Timeline } from './timeline.ts';

/**
 * The reservations behind firm promises. It counts every running job at its limit, so what it
 * allows holds however long jobs really take. Until a pool is asked about, it costs nothing.
 */
export class Ledger {
  /** By start. */
  readonly reservations = new SortedList<ActiveReservation>(
    (a, b) => a.startMs - b.startMs || a.job.sequence - b.job.sequence,
  );
  private readonly timelines = new Map<PoolState, Timeline>();
  /** By array id, until one of its tasks changes. Many jobs may wait for one large array. */
  private readonly arrayEnds = new Map<string, number>();
  /** By pool: after a restart or a late start, holds may lack room up to this time. */
  private readonly conflicts = new Map<PoolState, number>();

  constructor(private readonly dependencies: Dependencies) {}

  timeline(pool: PoolState): Timeline {
    let timeline = this.timelines.get(pool);
    if (!timeline) this.timelines.set(pool, (timeline = leftByRuns(pool)));
    return timeline;
  }

  /** By when a job, or a whole array, is certain to have ended. */
  certainEndMs(id: string): number {
    const known = this.arrayEnds.get(id);
    if (known !== undefined) return known;
    let endMs = -Infinity;
    let isArray = false;
    for (const { reservation, run, array } of this.dependencies.jobsNamed(id)) {
      const ownMs = reservation?.endMs ?? (run?.stopping === false ? run.firmEndMs : Infinity);
      endMs = Math.max(endMs, ownMs);
      isArray = array?.id === id;
      if (endMs === Infinity) break;
    }
    if (isArray) this.arrayEnds.set(id, endMs);
    return endMs === -Infinity ? Infinity : endMs;
  }

  /** By when all that the job waits for is certain to have ended. */
  readyMs(job: Entry): number {
    let readyMs = -Infinity;
    for (const id of this.dependencies.awaitedIds(job))
      readyMs = Math.max(readyMs, this.certainEndMs(id));
    return readyMs;
  }

  /** The job has come, has gone, or may now end at another time. */
  onChange({ array }: Entry): void {
    if (array) this.arrayEnds.delete(array.id);
  }

  /** Whether the job can hold the pool from now until `endMs`, with every reservation still good. */
  allowsStart(job: Entry, pool: PoolState, nowMs: number, endMs: number): boolean {
    if (this.reservations.size === 0) return true;
    const own = job.reservation;
    if (own && endMs > own.endMs) return false;
    // Its own slot already covers the job from the slot's start.
    const untilMs = own?.pool === pool ? Math.min(endMs, own.startMs) : endMs;
    return untilMs <= nowMs || this.timeline(pool).fits(job, nowMs, untilMs);
  }

  onStart(run: ActiveRun, nowMs: number): void {
    this.drop(run.job, nowMs);
    this.onChange(run.job);
    this.timelines.get(run.pool)?.take(run.job, nowMs, run.firmEndMs);
  }

  onEnd(run: ActiveRun, nowMs: number): void {
    this.onChange(run.job);
    const timeline = this.timelines.get(run.pool);
    timeline?.release(run.job, nowMs, run.firmEndMs);
    timeline?.forgetBefore(nowMs);
  }

  /** Puts the holds in place of their jobs' present ones, or changes nothing and says why. */
  replace(reservations: readonly ActiveReservation[], nowMs: number): Refusal | undefined {
    const before = reservations.flatMap(({ job }) => job.reservation ?? []);
    for (const { job } of reservations) this.drop(job, nowMs);
    const refusal = this.addAll(reservations, nowMs) ?? this.whyOutOfOrder(reservations, before);
    if (refusal) {
      for (const { job } of reservations) this.drop(job, nowMs);
      for (const reservation of before) this.add(reservation, nowMs);
    }
    return refusal;
  }

  /**
   * Takes back a hold after a restart, unless it waits for a job that may never end. Where a run that
   * began late is in its way, it is postponed in the next round.
   */
  restore(reservation: ActiveReservation, nowMs: number): boolean {
    const { job, pool, startMs, endMs } = reservation;
    const readyMs = this.readyMs(job);
    if (readyMs === Infinity || endMs === Infinity) return false;
    if (readyMs > startMs || !this.timeline(pool).fits(job, Math.max(nowMs, startMs), endMs))
      this.noteConflict(pool, endMs);
    this.add(reservation, nowMs);
    return true;
  }

  noteConflict(pool: PoolState, untilMs: number): void {
    this.conflicts.set(pool, Math.max(this.conflicts.get(pool) ?? untilMs, untilMs));
  }

  /** Up to when holds may conflict, in the pools that are not paused. Each conflict is told once. */
  takeConflicts(): number {
    let untilMs = -Infinity;

    for (const [pool, endMs] of this.conflicts)
      if (pool.availability !== 'paused' && this.conflicts.delete(pool))
        untilMs = Math.max(untilMs, endMs);
    return untilMs;
  }

  /** Moves a hold whether or not there is room. The caller must move those that are then in its way. */
  postpone({ job, pool, startMs, endMs }: ActiveReservation, toMs: number, nowMs: number): void {
    this.drop(job, nowMs);
    this.add({ job, pool, startMs: toMs, endMs: toMs + endMs - startMs }, nowMs);
  }

  private add(reservation: ActiveReservation, nowMs: number): void {
    const { job, pool, startMs, endMs } = reservation;
    this.timeline(pool).take(job, Math.max(nowMs, startMs), endMs);
    this.reservations.add(reservation);
    job.reservation = reservation;
    this.onChange(job);
  }

  drop(job: Entry, nowMs: number): void {
    const reservation = job.reservation;
    if (!reservation) return;
    const { pool, startMs, endMs } = reservation;
    this.timeline(pool).release(job, Math.max(nowMs, startMs), endMs);
    this.reservations.delete(reservation);
    job.reservation = undefined;
    this.onChange(job);
  }

  /** Drops the holds that a resized pool can no longer honour, latest first, and returns their jobs. */
  onResize(pool: PoolState, nowMs: number): Entry[] {
    const reservations = this.reservations.extract((reservation) => reservation.pool === pool);
    for (const { job } of reservations) {
      job.reservation = undefined;
      this.onChange(job);
    }
    this.timelines.delete(pool);
    const isLost = (reservation: ActiveReservation) =>
      pool.firmCapacity.cpus === 0 || this.addAll([reservation], nowMs);
    const lost = reservations.filter(isLost).map(({ job }) => job);
    return [...lost, ...this.dropDependants(lost, nowMs)];
  }

  /** A hold is only as good as those of the jobs it waits for. Returns the jobs that lost theirs. */
  dropDependants(jobs: readonly Entry[], nowMs: number): Entry[] {
    if (this.dependencies.isEmpty || this.reservations.size === 0) return [];
    const affected = [...jobs];
    const followed = new Set<string>();
    for (const job of affected) {
      for (const dependant of this.newDependantsOf(job, followed)) {
        if (!dependant.reservation) continue;
        this.drop(dependant, nowMs);
        affected.push(dependant);
      }
    }
    return affected.slice(jobs.length);
  }

  /** Follows each id once, or an array that waits for another would cost a step for each pair of tasks. */
  private newDependantsOf({ id, array }: Entry, followed: Set<string>): Entry[] {
    return (array ? [id, array.id] : [id]).flatMap((name) => {
      if (!this.dependencies.isAwaited(name) || followed.has(name)) return [];
      followed.add(name);
      return [...this.dependencies.waitersOf(name)];
    });
  }

  private addAll(reservations: readonly ActiveReservation[], nowMs: number): Refusal | undefined {
    for (const reservation of reservations) {
      const { job, pool, startMs, endMs } = reservation;
      if (job.reservation) return never('promise', `job ${job.id} is given two reservations`);
      if (!this.timeline(pool).fits(job, Math.max(nowMs, startMs), endMs)) {
        return notYet('promise', `the pool is not certain to have room for job ${job.id} then`);
      }
      this.add(reservation, nowMs);
    }
    return undefined;
  }

  /** @param before the holds that these replace. Only a job that had one has dependants with holds. */
  private whyOutOfOrder(
    reservations: readonly ActiveReservation[],
    before: readonly ActiveReservation[],
  ): Refusal | undefined {
    if (this.dependencies.isEmpty) return undefined;
    const refusal = (id: string, job: Entry) =>
      notYet('promise', `job ${id} is not certain to end before job ${job.id} starts`);
    for (const { job, startMs } of reservations)
      for (const id of this.dependencies.awaitedIds(job))
        if (this.certainEndMs(id) > startMs) return refusal(id, job);

    const later = before
      .flatMap(({ job, endMs }) => (job.reservation!.endMs > endMs ? job.reservation! : []))
      .sort((a, b) => b.endMs - a.endMs);
    const followed = new Set<string>();
    for (const { job, endMs } of later)
      for (const dependant of this.newDependantsOf(job, followed))
        if (endMs > (dependant.reservation?.startMs ?? Infinity)) return refusal(job.id, dependant);
    return undefined;
  }
}

/** What the pool's runs leave free, if each goes on to its limit. */
export function leftByRuns(pool: PoolState): Timeline {
  const timeline = Timeline.constant(pool.firmCapacity);
  for (const run of pool.running) timeline.take(run.job, run.startMs, run.firmEndMs);
  return timeline;
}
