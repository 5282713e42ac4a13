import type {
  Copied,
  Ending,
  Job,
  Policy,
  Pool,
  Rationale,
  Round,
  StartOptions,
  View,
} from '../engine/policy.ts';
import type { Timeline } from '../engine/reservations/timeline.ts';
import { fitsWithin, type Resources } from '../model/resources.ts';
import { formatDuration } from '../model/units.ts';
import type { PolicyDefinition } from './definition.ts';
import { bound } from './parameters.ts';
import { comparePools } from './shared/placement.ts';

const parameters = {
  depth: bound(
    'How many of the waiting jobs get slots. The time taken grows with its square.',
    'all',
  ),
};

export const conservative: PolicyDefinition<typeof parameters> = {
  name: 'conservative',
  description: 'Conservative backfilling: every job gets a slot, and no later job may delay it.',
  parameters,
  create: ({ depth }) => new Conservative(depth),
};

const SLOT_CAME: StartOptions = { reason: 'its slot came up' };

interface Slot {
  readonly job: Job;
  readonly pool: Pool;
  readonly startMs: number;
  readonly endMs: number;
  /** The nodes that the timeline found for it. */
  held?: Resources;
}

/**
 * After Mu'alem and Feitelson, "Utilization, Predictability, Workloads, and User Runtime Estimates in
 * Scheduling the IBM SP2 with Backfilling". A new job takes the earliest slot. Whenever a job ends,
 * the others move up one at a time, in queue order, so none is ever moved back.
 */
class Conservative implements Policy {
  private readonly slots = new Map<Job, Slot>();
  /** For each pool, what the running jobs and the slots leave free. Absent if it must be rebuilt. */
  private timelines: Timeline[] | undefined;
  private nextStartMs = Infinity;
  private roomFreed = false;

  constructor(private readonly depth: number) {}

  copyForForecast(copied: Copied): Policy {
    const copy = new Conservative(this.depth);
    for (const slot of this.slots.values()) {
      const job = copied.jobs.get(slot.job);
      if (job) copy.slots.set(job, { ...slot, job, pool: copied.poolOf(slot.pool) });
    }
    copy.timelines = this.timelines?.map((timeline) => timeline.copy());
    copy.nextStartMs = this.nextStartMs;
    copy.roomFreed = this.roomFreed;
    return copy;
  }

  onEnd({ job, run }: Ending, { nowMs }: View): void {
    const slot = this.slots.get(job);
    this.slots.delete(job);
    this.roomFreed = true;
    if (slot && !run) {
      this.timelines?.[slot.pool.index]?.release(job, Math.max(nowMs, slot.startMs), slot.endMs);
    } else if (slot && slot.endMs === run?.expectedEndMs) {
      this.timelines?.[slot.pool.index]?.release(job, nowMs, slot.endMs);
    } else if (run) {
      this.timelines = undefined;
    }
  }

  onCapacity(): void {
    this.timelines = undefined;
  }

  decide(round: Round): void {
    // A slot is missed only when a real job overruns or a round comes late. All slots are then given out again.
    if (this.nextStartMs < round.nowMs) this.timelines = undefined;
    const timelines = (this.timelines ??= this.freshTimelines(round));
    for (const timeline of timelines) timeline.forgetBefore(round.nowMs);

    const waiting = this.jobsNeedingSlots(round);
    const current = waiting.map((job) => this.slots.get(job));
    const moved = this.roomFreed ? this.moveUp(current, timelines, round.nowMs) : current;
    this.roomFreed = false;
    const slots = waiting.map(
      (job, at) => moved[at] ?? this.place(job, undefined, timelines, round.nowMs),
    );

    this.nextStartMs = Infinity;
    for (const slot of slots) {
      if (
        !slot ||
        (slot.startMs === round.nowMs && !round.start(slot.job, slot.pool, SLOT_CAME, slot.held))
      )
        continue;
      this.nextStartMs = Math.min(this.nextStartMs, slot.startMs);
      if (slot.startMs > round.nowMs) round.wakeAt(slot.startMs);
    }
    // Each start brings another job within `depth`, which needs a slot.
    if (waiting.length >= this.depth && waiting.some((job) => job.phase === 'running'))
      round.wakeAt(round.nowMs);
  }

  explain(job: Job, { nowMs }: View): Rationale | undefined {
    const slot = this.slots.get(job);
    if (!slot) return undefined;
    return {
      reason: `its slot in ${slot.pool.label} begins in ${formatDuration(Math.max(0, slot.startMs - nowMs))}`,
    };
  }

  /** The front of the queue, and any job that was given a slot before others went ahead of it. */
  private jobsNeedingSlots({ queue }: View): readonly Job[] {
    if (queue.size <= this.depth) return [...queue];
    const jobs = new Set<Job>();
    for (let job = queue.next(); job && jobs.size < this.depth; job = queue.next(job))
      jobs.add(job);
    for (const job of this.slots.keys()) if (job.phase === 'queued') jobs.add(job);
    return [...jobs];
  }

  private freshTimelines({ pools, nowMs }: View): Timeline[] {
    this.slots.clear();
    for (const pool of pools) {
      for (const { job, startMs, expectedEndMs } of pool.running) {
        this.slots.set(job, { job, pool, startMs, endMs: expectedEndMs });
      }
    }
    return pools.map((pool) => pool.expectedTimeline(nowMs));
  }

  /**
   * Moves each slot as early as it can go. A job that cannot pass the one ahead is searched for from that
   * one's start.
   */
  private moveUp(
    current: readonly (Slot | undefined)[],
    timelines: readonly Timeline[],
    nowMs: number,
  ): (Slot | undefined)[] {
    let moved: Slot | undefined;
    return current.map((slot, at) => {
      const fromMs = slot && moved && cannotPass(slot, current[at - 1]!) ? moved.startMs : nowMs;
      return (moved = slot && this.place(slot.job, slot, timelines, fromMs));
    });
  }

  /** Gives the job the slot that ends first, unless the one it has is as good. */
  private place(
    job: Job,
    current: Slot | undefined,
    timelines: readonly Timeline[],
    fromMs: number,
  ): Slot | undefined {
    let best = current;
    for (const pool of job.pools) {
      const durationMs = pool.expectedMs(job);
      const heldFromMs = pool === current?.pool ? current.startMs : Infinity;
      const startMs = timelines[pool.index]!.earliestStart(job, durationMs, fromMs, heldFromMs);
      if (startMs === heldFromMs) continue;
      const endMs = startMs + durationMs;
      if (
        !best ||
        (endMs - best.endMs || startMs - best.startMs || comparePools(job, pool, best.pool)) < 0
      ) {
        best = { job, pool, startMs, endMs };
      }
    }
    if (!best || best === current) return current;
    if (current) timelines[current.pool.index]!.release(job, current.startMs, current.endMs);
    best.held = timelines[best.pool.index]!.take(job, best.startMs, best.endMs);
    this.slots.set(job, best);
    return best;
  }
}

/** Whether the job cannot start before the one ahead, because it needs at least as much in the same pool. */
function cannotPass({ job, pool, startMs }: Slot, ahead: Slot): boolean {
  return (
    job.pools.length === 1 &&
    job.pools === ahead.job.pools &&
    pool === ahead.pool &&
    startMs >= ahead.startMs &&
    pool.expectedMs(job) >= pool.expectedMs(ahead.job) &&
    job.request === ahead.job.request &&
    fitsWithin(ahead.job, job)
  );
}
