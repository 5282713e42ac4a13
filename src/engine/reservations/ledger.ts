import { PoolTimeline } from '../nodes/pool-timeline.ts';
import type { Dependencies } from '../state/dependencies.ts';
import type { ActiveRun, Entry, ActiveReservation } from '../state/entry.ts';
import { never, notYet } from '../refusals/filters.ts';
import type { Refusal } from '../policy.ts';
import type { PoolState } from '../state/pool.ts';
import { SortedList } from '../containers/sorted-list.ts';
import { Timeline } from './timeline.ts';

/**
 * All reservations, and the capacity that they leave. Every running job is counted up to its limit, so a
 * reservation is safe however long jobs really take. A pool's timeline is built when it is first needed.
 */
export class Ledger {
  /** In order of start. */
  readonly reservations = new SortedList<ActiveReservation>(
    (a, b) => a.startMs - b.startMs || a.job.sequence - b.job.sequence,
  );
  private readonly timelines = new Map<PoolState, PoolTimeline>();
  /** A cache of `certainEndMs` for arrays, since many jobs may wait for one large array. */
  private readonly arrayEnds = new Map<string, number>();
  /** By pool, the time up to which reservations may lack room, after a restart or a late start. */
  private readonly conflicts = new Map<PoolState, number>();

  constructor(private readonly dependencies: Dependencies) {}

  timeline(pool: PoolState): PoolTimeline {
    let timeline = this.timelines.get(pool);
    if (!timeline) this.timelines.set(pool, (timeline = leftByRuns(pool)));
    return timeline;
  }

  /** The pool's timeline as a job sees it: with the room of its own reservation free. It is only to be read. */
  timelineFor({ reservation }: Entry, pool: PoolState, nowMs: number): PoolTimeline {
    if (reservation?.pool !== pool) return this.timeline(pool);
    const timeline = this.timeline(pool).copy();
    timeline.release(reservation.held, Math.max(nowMs, reservation.startMs), reservation.endMs);
    return timeline;
  }

  /** As `View.reservedAt`. */
  reservedAt(pool: PoolState, timeMs: number, mostRead: number): ActiveReservation[] {
    const found: ActiveReservation[] = [];
    this.reservations.find((reservation) => {
      if (reservation.startMs > timeMs || mostRead-- === 0) return true;
      if (reservation.pool === pool && reservation.endMs > timeMs) found.push(reservation);
      return false;
    });
    return found;
  }

  /** By when a job, or a whole array, is certain to have ended. */
  certainEndMs(id: string): number {
    const known = this.arrayEnds.get(id);
    if (known !== undefined) return known;
    let endMs = -Infinity;
    let isArray = false;
    for (const { reservation, run, array } of this.dependencies.jobsNamed(id)) {
      const ownMs = reservation?.endMs ?? (run && isReliable(run) ? run.firmEndMs : Infinity);
      endMs = Math.max(endMs, ownMs);
      isArray = array?.id === id;
      if (endMs === Infinity) break;
    }
    if (isArray) this.arrayEnds.set(id, endMs);
    return endMs === -Infinity ? Infinity : endMs;
  }

  /** The time by which all the job's dependencies are certain to have ended. */
  readyMs(job: Entry): number {
    let readyMs = -Infinity;
    for (const id of this.dependencies.awaitedIds(job))
      readyMs = Math.max(readyMs, this.certainEndMs(id));
    return readyMs;
  }

  /** Clears the cached end of the job's array. Call it when a job arrives, leaves, or gets another end. */
  onChange({ array }: Entry): void {
    if (array) this.arrayEnds.delete(array.id);
  }

  /** Whether the pool's totals let the job run from now until `endMs` without delaying any reservation. */
  allowsStart(job: Entry, pool: PoolState, nowMs: number, endMs: number): boolean {
    if (this.reservations.size === 0) return true;
    const own = job.reservation;
    if (own && endMs > own.endMs) return false;
    // From the start of its own reservation, the job's capacity is already counted.
    const untilMs = own?.pool === pool ? Math.min(endMs, own.startMs) : endMs;
    return untilMs <= nowMs || this.timeline(pool).fits(pool.heldBy(job), nowMs, untilMs);
  }

  onStart(run: ActiveRun, nowMs: number): void {
    this.drop(run.job, nowMs);
    this.onChange(run.job);
    this.timelines.get(run.pool)?.take(run.held, nowMs, run.firmEndMs);
  }

  onEnd(run: ActiveRun, nowMs: number): void {
    this.onChange(run.job);
    const timeline = this.timelines.get(run.pool);
    timeline?.release(run.held, nowMs, run.firmEndMs);
    timeline?.forgetBefore(nowMs);
  }

  /** Replaces these jobs' reservations. If any does not fit, changes nothing and says why. */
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
   * Restores a reservation after a restart, unless the job or a dependency has no certain end. One that no
   * longer fits is restored too, and postponed in the next round.
   */
  restore(reservation: ActiveReservation, nowMs: number): boolean {
    const { job, pool, startMs, endMs } = reservation;
    const readyMs = this.readyMs(job);
    if (readyMs === Infinity || endMs === Infinity) return false;
    // Its nodes are not stored. If none are found again, it holds an amount, and the totals keep its promise.
    reservation.held = this.roomFor(reservation, nowMs) ?? pool.heldBy(job);
    if (
      readyMs > startMs ||
      !this.timeline(pool).fits(reservation.held, Math.max(nowMs, startMs), endMs)
    )
      this.noteConflict(pool, endMs);
    this.add(reservation, nowMs);
    return true;
  }

  noteConflict(pool: PoolState, untilMs: number): void {
    this.conflicts.set(pool, Math.max(this.conflicts.get(pool) ?? untilMs, untilMs));
  }

  /** Returns and clears the latest time of a conflict, among the pools that are not paused. */
  takeConflicts(): number {
    let untilMs = -Infinity;
    if (this.conflicts.size === 0) return untilMs;
    for (const [pool, endMs] of this.conflicts)
      if (pool.availability !== 'paused' && this.conflicts.delete(pool))
        untilMs = Math.max(untilMs, endMs);
    return untilMs;
  }

  /** Moves a reservation whether or not there is room. The caller must move those that are then in its way. */
  postpone(reservation: ActiveReservation, toMs: number, nowMs: number): void {
    const { job, pool, startMs, endMs, held } = reservation;
    this.drop(job, nowMs);
    this.add({ job, pool, startMs: toMs, endMs: toMs + endMs - startMs, held }, nowMs);
  }

  /** What the reservation would hold: the nodes that it names if they are free, or else others. */
  private roomFor({ job, pool, startMs, endMs, held }: ActiveReservation, nowMs: number) {
    const [timeline, fromMs] = [this.timeline(pool), Math.max(nowMs, startMs)];
    const named = pool.fitOf(job)?.made(held) ? timeline.roomFor(held, fromMs, endMs) : undefined;
    return named ?? timeline.roomFor(job, fromMs, endMs);
  }

  private add(reservation: ActiveReservation, nowMs: number): void {
    const { job, pool, startMs, endMs, held } = reservation;
    this.timeline(pool).take(held, Math.max(nowMs, startMs), endMs);
    this.reservations.add(reservation);
    job.reservation = reservation;
    this.onChange(job);
  }

  drop(job: Entry, nowMs: number): void {
    const reservation = job.reservation;
    if (!reservation) return;
    const { pool, startMs, endMs, held } = reservation;
    this.timeline(pool).release(held, Math.max(nowMs, startMs), endMs);
    this.reservations.delete(reservation);
    job.reservation = undefined;
    this.onChange(job);
  }

  /** Drops the reservations that no longer fit a resized pool, keeping the earliest. Returns their jobs. */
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

  /** Drops the reservations of all that depend on these jobs, whose ends are no longer certain. Returns those jobs. */
  dropDependants(jobs: readonly Entry[], nowMs: number): Entry[] {
    const dependants = this.reservedDependants(jobs);
    for (const job of dependants) this.drop(job, nowMs);
    return dependants;
  }

  /** The jobs with reservations that depend on these, directly or not. It stops once there are more than `most`. */
  reservedDependants(jobs: readonly Entry[], most = Infinity): Entry[] {
    if (this.dependencies.isEmpty || this.reservations.size === 0) return [];
    const found = new Set<Entry>();
    const followed = new Set<string>();
    const follow = (job: Entry) => {
      for (const other of this.newDependantsOf(job, followed))
        if (other.reservation) found.add(other);
    };
    jobs.forEach(follow);
    for (const job of found) if (found.size <= most) follow(job);
    return [...found];
  }

  /** The job's dependants, skipping ids in `followed`. Otherwise an array's would be listed again for each task. */
  private newDependantsOf({ id, array }: Entry, followed: Set<string>): Entry[] {
    return (array ? [id, array.id] : [id]).flatMap((name) => {
      if (!this.dependencies.isAwaited(name) || followed.has(name)) return [];
      followed.add(name);
      return [...this.dependencies.waitersOf(name)];
    });
  }

  private addAll(reservations: readonly ActiveReservation[], nowMs: number): Refusal | undefined {
    for (const reservation of reservations) {
      const { job } = reservation;
      if (job.reservation) return never('promise', `job ${job.id} is given two reservations`);
      const held = this.roomFor(reservation, nowMs);
      if (!held) {
        return notYet('promise', `the pool is not certain to have room for job ${job.id} then`);
      }
      reservation.held = held;
      this.add(reservation, nowMs);
    }
    return undefined;
  }

  /**
   * Refuses reservations that would start a job before a dependency is certain to have ended.
   * @param before the reservations replaced. Only their jobs can have dependants with reservations.
   */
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
export function leftByRuns(pool: PoolState): PoolTimeline {
  const timeline = new PoolTimeline(pool, Timeline.constant(pool.firmCapacity));
  for (const run of pool.running) timeline.take(run.held, run.startMs, run.firmEndMs);
  return timeline;
}

/** Nothing may rest on a run that is being stopped, that may continue after its limit, or whose budget would stop it before its limit. */
function isReliable({ job, pool, price, stopping }: ActiveRun): boolean {
  return !stopping && !job.mayContinue && pool.budgetCoversLimit(job, price);
}
