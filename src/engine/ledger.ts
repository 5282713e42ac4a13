import type { Dependencies } from './dependencies.ts';
import type { ActiveRun, Entry, Hold } from './entry.ts';
import { never, notYet } from './filters.ts';
import type { Refusal } from './policy.ts';
import type { PoolState } from './pool.ts';
import { SortedList } from './sorted-list.ts';
import { Timeline } from './timeline.ts';

/**
 * The reservations behind firm promises. It counts every running job at its limit, so what it
 * allows holds however long jobs really take. Until a pool is asked about, it costs nothing.
 */
export class Ledger {
  /** By start. */
  readonly holds = new SortedList<Hold>(
    (a, b) => a.startMs - b.startMs || a.job.sequence - b.job.sequence,
  );
  private readonly timelines = new Map<PoolState, Timeline>();
  private restoring = { id: '', endsById: new Map<string, number>() };

  constructor(private readonly dependencies: Dependencies) {}

  timeline(pool: PoolState): Timeline {
    let timeline = this.timelines.get(pool);
    if (!timeline) {
      timeline = Timeline.constant(pool.capacity);
      for (const run of pool.running) timeline.take(run.job, run.startMs, run.firmEndMs);
      this.timelines.set(pool, timeline);
    }
    return timeline;
  }

  /** Whether the job can hold the pool from now until `endMs`, with every reservation still good. */
  allowsStart(job: Entry, pool: PoolState, nowMs: number, endMs: number): boolean {
    if (this.holds.size === 0) return true;
    const own = job.reservation;
    if (own && endMs > own.endMs) return false;
    // Its own slot already covers the job from the slot's start.
    const untilMs = own?.pool === pool ? Math.min(endMs, own.startMs) : endMs;
    return untilMs <= nowMs || this.timeline(pool).fits(job, nowMs, untilMs);
  }

  onStart(run: ActiveRun, nowMs: number): void {
    this.drop(run.job, nowMs);
    this.timelines.get(run.pool)?.take(run.job, nowMs, run.firmEndMs);
  }

  onEnd(run: ActiveRun, nowMs: number): void {
    const timeline = this.timelines.get(run.pool);
    timeline?.release(run.job, nowMs, run.firmEndMs);
    timeline?.forgetBefore(nowMs);
  }

  /** Puts the holds in place of their jobs' present ones, or changes nothing and says why. */
  replace(
    holds: readonly Hold[],
    nowMs: number,
    endsById = new Map<string, number>(),
  ): Refusal | undefined {
    const before = holds.flatMap(({ job }) => job.reservation ?? []);
    for (const { job } of holds) this.drop(job, nowMs);
    const refusal = this.addAll(holds, nowMs) ?? this.whyOutOfOrder(holds, endsById);
    if (refusal) {
      for (const { job } of holds) this.drop(job, nowMs);
      for (const hold of before) this.add(hold, nowMs);
    }
    return refusal;
  }

  /** Takes back a hold after a restart. An array's tasks come in a row, and wait for the same ends. */
  restore(hold: Hold, nowMs: number): Refusal | undefined {
    const { id } = hold.job.array ?? hold.job;
    if (id !== this.restoring.id) this.restoring = { id, endsById: new Map() };
    return this.replace([hold], nowMs, this.restoring.endsById);
  }

  private add(hold: Hold, nowMs: number): void {
    this.timeline(hold.pool).take(hold.job, Math.max(nowMs, hold.startMs), hold.endMs);
    this.holds.add(hold);
    hold.job.reservation = hold;
  }

  drop(job: Entry, nowMs: number): void {
    const hold = job.reservation;
    if (!hold) return;
    this.timeline(hold.pool).release(job, Math.max(nowMs, hold.startMs), hold.endMs);
    this.holds.delete(hold);
    job.reservation = undefined;
  }

  /** Drops the holds that a resized pool can no longer honour, latest first, and returns their jobs. */
  onResize(pool: PoolState, nowMs: number): Entry[] {
    const holds = [...this.holds].filter((hold) => hold.pool === pool);
    for (const { job } of holds) this.drop(job, nowMs);
    this.timelines.delete(pool);
    const lost = holds.filter((hold) => this.addAll([hold], nowMs)).map(({ job }) => job);
    return [...lost, ...this.dropDependants(lost, nowMs)];
  }

  /** A hold is only as good as those of the jobs it waits for. Returns the jobs that lost theirs. */
  dropDependants(jobs: readonly Entry[], nowMs: number): Entry[] {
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
      if (followed.has(name)) return [];
      followed.add(name);
      return [...this.dependencies.waitersOf(name)];
    });
  }

  private addAll(holds: readonly Hold[], nowMs: number): Refusal | undefined {
    for (const hold of holds) {
      const { job, pool, startMs, endMs } = hold;
      if (job.reservation) return never('promise', `job ${job.id} is given two reservations`);
      if (!this.timeline(pool).fits(job, Math.max(nowMs, startMs), endMs)) {
        return notYet('promise', `the pool is not certain to have room for job ${job.id} then`);
      }
      this.add(hold, nowMs);
    }
    return undefined;
  }

  private whyOutOfOrder(
    holds: readonly Hold[],
    endsById: Map<string, number>,
  ): Refusal | undefined {
    if (this.dependencies.isEmpty) return undefined;
    const certainEndMs = (id: string) => {
      const known = endsById.get(id);
      if (known !== undefined) return known;
      const ends = [...this.dependencies.jobsNamed(id)].map(
        (job) =>
          job.reservation?.endMs ?? (job.run?.stopping === false ? job.run.firmEndMs : Infinity),
      );
      const endMs = ends.length === 0 ? Infinity : ends.reduce((a, b) => Math.max(a, b));
      endsById.set(id, endMs);
      return endMs;
    };
    const followed = new Set<string>();
    const affected = new Set(
      holds.flatMap(({ job }) => [job, ...this.newDependantsOf(job, followed)]),
    );
    for (const job of affected) {
      const startMs = job.reservation?.startMs ?? Infinity;
      const late = this.dependencies.awaitedIds(job).find((id) => certainEndMs(id) > startMs);
      if (late !== undefined) {
        return notYet('promise', `job ${late} is not certain to end before job ${job.id} starts`);
      }
    }
    return undefined;
  }
}
