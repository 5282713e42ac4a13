import { jobsNamed } from '../../engine/forecast/estimate.ts';
import type { Job, Pool, Reservation, View } from '../../engine/policy.ts';
import type { Timeline } from '../../engine/reservations/timeline.ts';
import { credit, fitsWithin, tallyOf } from '../../model/resources.ts';
import { isAssured, type Hold } from './assured-jobs.ts';

/** What a policy wants of the reservations that are made for it. */
export interface Preferences {
  /** A reservation may be moved to start as late as this, if the deadline allows. */
  latestStartMs(job: Job): number;
  /** How much later than that it may be moved by an urgent proposal. */
  extraWaitMs(job: Job): number;
  /** CPUs that the job should leave free beside it, if its deadline allows. */
  headroom(job: Job, pool: Pool): number;
  holdAt?(view: View): Hold | undefined;
}

export const NO_PREFERENCES: Preferences = {
  latestStartMs: () => Infinity,
  extraWaitMs: () => 0,
  headroom: () => 0,
};

interface Slot {
  readonly pool: Pool;
  readonly startMs: number;
  readonly finishMs: number;
}

interface Search {
  readonly job: Job;
  readonly durationMs: number;
  readonly fromMs: number;
  /** The job fits at no time before this. */
  readonly soonestMs: number;
}

/**
 * A set of reservations to make or move, worked out on copies of the firm timelines. It changes nothing in
 * the engine, so a quote can use it as well as an admission.
 */
export class Proposal {
  /** Whether any job was given a cheaper slot than its quickest. */
  choseCheaper = false;
  /** The most unreserved dependencies that it may place before it fails. */
  mostAwaited = Infinity;
  /** Whether it is to save a deadline or to end a long wait, so that reservations may be moved further. */
  isUrgent = false;
  private unreserved = 0;
  private readonly hold: Hold | undefined;
  /** How many dependencies it has looked at. */
  awaited = 0;
  private readonly timelines = new Map<Pool, Timeline>();
  private readonly slots = new Map<Job, Reservation>();
  private readonly unbooked = new Set<Job>();
  /** The jobs that are to get a reservation within their deadline. */
  private readonly applicants = new Set<Job>();
  private readonly waitLimited = new Set<Job>();
  private readonly endsById = new Map<string, number>();
  /** By pool index, the latest search. */
  private searches: (Search | undefined)[] = [];
  private assumedEnds: ReadonlyMap<string, number> | undefined;

  /** @param drafts the jobs of a quote, which others among them may depend on. */
  constructor(
    private readonly view: View,
    private readonly preferences: Preferences,
    private readonly drafts: readonly Job[] = [],
    private readonly prefersCheaper = view.prefersCheaper,
  ) {
    this.hold = preferences.holdAt?.(view);
  }

  /** The reservations that differ from those in force. */
  get changes(): Reservation[] {
    return [...this.slots.values()].filter(
      ({ job, pool, startMs, held }) =>
        job.reservation?.pool !== pool ||
        job.reservation.startMs !== startMs ||
        job.reservation.held !== held,
    );
  }

  get isTooLarge(): boolean {
    return this.unreserved > this.mostAwaited;
  }

  /** The job's proposed or existing reservation. One in a paused pool is ignored, since its start is unknown. */
  slotOf(job: Job): Reservation | undefined {
    const isVoid = this.unbooked.has(job) || job.reservation?.pool.availability === 'paused';
    return this.slots.get(job) ?? (isVoid ? undefined : job.reservation);
  }

  /**
   * Assumes these end times for dependencies, and does not place them. The result only shows whether jobs
   * could fit.
   */
  assume(endsById: ReadonlyMap<string, number>): this {
    this.assumedEnds = endsById;
    return this;
  }

  knownEndMs(id: string): number | undefined {
    return this.endsById.get(id) ?? this.assumedEnds?.get(id);
  }

  /** Frees these reservations' room. Their jobs must then be placed again. */
  unbook(reservations: readonly Reservation[]): void {
    this.searches = [];
    for (const { job, pool, startMs, held = job } of reservations) {
      const endMs = startMs + this.view.firmMs(job, pool);
      this.timelineOf(pool).release(held, Math.max(this.view.nowMs, startMs), endMs);
      this.unbooked.add(job);
    }
  }

  /** Requires a job with no reservation to start by `Preferences.latestStartMs`. */
  limitWait(job: Job): this {
    this.waitLimited.add(job);
    return this;
  }

  /** Reserves exactly this pool and start for the job, if there is room. */
  pin(job: Job, pool: Pool, startMs: number): boolean {
    if (job.reservation && !this.unbooked.has(job)) this.unbook([job.reservation]);
    const endMs = startMs + this.view.firmMs(job, pool);
    if (!this.timelineOf(pool).fits(job, startMs, endMs)) return false;
    this.book(job, pool, startMs);
    return true;
  }

  /**
   * Places the jobs, least slack first and each after what it waits for. Stops at the first that does
   * not fit. Applicants must end by their deadlines, and so must any job whose reservation did.
   */
  placeAll(applicants: readonly Job[], others: readonly Job[] = []): boolean {
    for (const job of applicants) this.applicants.add(job);
    this.isUrgent ||= applicants.length > 0;
    const jobs = [...applicants, ...others];
    const byLeastSlack = jobs
      .map((job) => ({ job, lastMs: this.lastStartMs(job) }))
      .sort((a, b) => a.lastMs - b.lastMs || 0);
    return byLeastSlack.every(({ job }) => this.placeChain(job));
  }

  /** The first time at which the job would lack room in the pool, if it started now. */
  firstShortageMs(job: Job, pool: Pool): number | undefined {
    const { nowMs } = this.view;
    return this.timelineOf(pool).firstShortageMs(job, nowMs, nowMs + this.view.firmMs(job, pool));
  }

  cpusAt(pool: Pool, timeMs: number): number {
    return this.timelineOf(pool).cpusAt(timeMs);
  }

  /** About how late the job's reservation may start. */
  lastStartMs(job: Job): number {
    return Math.min(
      (this.mustEndMs(job) < Infinity ? job.dueMs : Infinity) - job.limitMs,
      this.movableUntilMs(job),
    );
  }

  private mustEndMs(job: Job): number {
    const { reservation } = job;
    // A promise that has been made may use up its margin.
    const lastEndMs = job.promise && !reservation ? job.deadlineMs : this.view.lastFirmEndMs(job);
    if (!reservation) return this.applicants.has(job) ? lastEndMs : Infinity;
    const endMs = reservation.startMs + this.view.firmMs(job, reservation.pool);
    return endMs <= job.deadlineMs ? Math.max(endMs, lastEndMs) : Infinity;
  }

  private movableUntilMs(job: Job): number {
    const { reservation } = job;
    if (!reservation && !this.waitLimited.has(job)) return Infinity;
    const { preferences } = this;
    const extraMs = this.isUrgent && reservation ? preferences.extraWaitMs(job) : 0;
    return Math.max(reservation?.startMs ?? -Infinity, preferences.latestStartMs(job) + extraMs);
  }

  private placeChain(job: Job): boolean {
    if (this.slotOf(job)) return true;
    for (const id of job.after) {
      if (this.placeAwaited(this.unplaced(id))) continue;
      this.endsById.set(id, Infinity);
      return false;
    }
    return this.place(job);
  }

  /**
   * Places dependencies, deepest first. It keeps an explicit stack, since a long chain would overflow the
   * call stack.
   */
  private placeAwaited(jobs: Job[]): boolean {
    for (const pending = jobs.reverse(); pending.length > 0;) {
      if (this.isTooLarge) return false;
      const job = pending.at(-1)!;
      const unplaced = job.after.flatMap((id) => this.unplaced(id));
      for (const other of unplaced.reverse()) pending.push(other);
      if (unplaced.length > 0) continue;
      pending.pop();
      if (!this.slotOf(job) && !this.place(job)) return false;
    }
    return true;
  }

  /** The jobs behind an entry of `Job.after` that are neither running nor reserved. */
  private unplaced(id: string): Job[] {
    if (this.knownEndMs(id) !== undefined) return [];
    const { view } = this;
    const isAsInForce =
      this.unbooked.size === 0 && view.pools.every(({ availability }) => availability !== 'paused');
    const endMs = isAsInForce ? view.certainEndMs(id) : Infinity;
    if (endMs < Infinity) {
      this.endsById.set(id, endMs);
      return [];
    }
    const jobs = jobsNamed(id, view, this.drafts);
    this.awaited += jobs.length;
    const unplaced = jobs.filter((other) => !other.run && !this.slotOf(other));
    this.unreserved += unplaced.length;
    return unplaced;
  }

  private place(job: Job): boolean {
    const { view } = this;
    const fromMs = job.after.reduce((latest, id) => Math.max(latest, this.endOf(id)), view.nowMs);
    if (fromMs === Infinity) return false;
    const [mustEndMs, movableUntilMs] = [this.mustEndMs(job), this.movableUntilMs(job)];
    const prefersCheaper = this.prefersCheaper && mustEndMs < Infinity;
    const preferredMs = this.preferences.latestStartMs(job);
    let best: Slot | undefined;
    let cheapest: Slot | undefined;
    for (const pool of job.pools) {
      if (!view.canReserve(job, pool)) continue;
      const durationMs = view.firmMs(job, pool);
      const lastMs = Math.min(mustEndMs - durationMs, movableUntilMs, Number.MAX_SAFE_INTEGER);
      const timeline = this.timelineOf(pool);
      let startMs = this.search(job, pool, durationMs, fromMs, lastMs);
      if (startMs <= lastMs && this.hold) startMs = this.clearOfHold(job, pool, startMs, lastMs);
      if (startMs > lastMs) continue;
      if (startMs < preferredMs) {
        const padded = this.padded(job, pool);
        const roomyMs =
          padded === job
            ? startMs
            : timeline.earlyStart(padded, durationMs, startMs, Math.min(lastMs, preferredMs));
        if (
          roomyMs < Infinity &&
          (!job.request || timeline.fits(job, roomyMs, roomyMs + durationMs))
        )
          startMs = roomyMs;
      }
      const finishMs = startMs + pool.expectedMs(job);
      if (!best || (finishMs - best.finishMs || pool.price - best.pool.price) < 0)
        best = { pool, startMs, finishMs };
      if (!prefersCheaper || !this.canWaitFor(job, startMs, durationMs, fromMs)) continue;
      if (!cheapest || (pool.price - cheapest.pool.price || finishMs - cheapest.finishMs) < 0)
        cheapest = { pool, startMs, finishMs };
    }
    if (best && cheapest && cheapest.pool.price < best.pool.price) {
      best = cheapest;
      this.choseCheaper = true;
    }
    if (best) this.book(job, best.pool, best.startMs);
    return best !== undefined;
  }

  /** The job's first start in the pool. If it needs no less than the last job searched for, it can start no sooner. */
  private search(job: Job, pool: Pool, durationMs: number, fromMs: number, lastMs: number): number {
    const last = this.searches[pool.index];
    const goesOn =
      last &&
      fromMs >= last.fromMs &&
      durationMs >= last.durationMs &&
      fitsWithin(last.job, job) &&
      last.job.request === job.request;
    const soonestMs = goesOn ? Math.max(fromMs, last.soonestMs) : fromMs;
    if (soonestMs > lastMs) return Infinity;
    const startMs = this.timelineOf(pool).earlyStart(job, durationMs, soonestMs, lastMs);
    const noneBeforeMs = Math.min(startMs, lastMs + 1);
    this.searches[pool.index] = { job, durationMs, fromMs, soonestMs: noneBeforeMs };
    return startMs;
  }

  /** This start, or a later one if it would take room that is held. A reservation that was there before may stay. */
  private clearOfHold(job: Job, pool: Pool, startMs: number, lastMs: number): number {
    const { job: assured, pools, fromMs, untilMs } = this.hold!;
    const durationMs = this.view.firmMs(job, pool);
    // A later slot comes after the limits of running jobs, and the assured jobs should start well before those.
    const takesFreeRoom = startMs <= this.view.nowMs && pools.includes(pool);
    if (!takesFreeRoom || startMs + durationMs <= fromMs) return startMs;
    if (isAssured(job) && !job.reservation) return startMs;
    const timeline = this.timelineOf(pool);
    const both = tallyOf(pool.heldBy(job));
    credit(both, pool.heldBy(assured));
    if (timeline.fits(both, startMs, Math.min(untilMs, startMs + durationMs))) return startMs;
    const clearMs = Math.max(startMs, Math.min(untilMs, job.reservation?.startMs ?? Infinity));
    return timeline.earlyStart(job, durationMs, clearMs, lastMs);
  }

  /**
   * Whether the job may take this later start to save money: in time for its dependants, and within its
   * longest wait.
   */
  private canWaitFor(job: Job, startMs: number, durationMs: number, fromMs: number): boolean {
    const latestMs = Math.max(fromMs, this.preferences.latestStartMs(job));
    return startMs <= latestMs && startMs + durationMs <= job.dueMs;
  }

  private book(job: Job, pool: Pool, startMs: number): void {
    const held = this.timelineOf(pool).take(job, startMs, startMs + this.view.firmMs(job, pool));
    this.slots.set(job, { job, pool, startMs, held });
  }

  private padded(job: Job, pool: Pool) {
    const headroom = this.preferences.headroom(job, pool);
    const { cpus, memoryBytes, gpus } = pool.heldBy(job);
    return headroom === 0 ? job : { cpus: cpus + headroom, memoryBytes, gpus };
  }

  /** When a job or a whole array is certain to have ended. Each of its jobs must be running or reserved. */
  private endOf(id: string): number {
    let endMs = this.knownEndMs(id);
    if (endMs !== undefined) return endMs;
    endMs = -Infinity;
    for (const job of jobsNamed(id, this.view, this.drafts)) {
      const slot = this.slotOf(job);
      if (slot) endMs = Math.max(endMs, slot.startMs + this.view.firmMs(job, slot.pool));
      else if (job.run!.pool.availability === 'paused') endMs = Infinity;
      else endMs = Math.max(endMs, this.view.certainEndMs(job.id));
    }
    this.endsById.set(id, endMs);
    return endMs;
  }

  private timelineOf(pool: Pool): Timeline {
    let timeline = this.timelines.get(pool);
    if (!timeline) this.timelines.set(pool, (timeline = this.view.firmTimeline(pool)));
    return timeline;
  }
}
