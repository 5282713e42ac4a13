import type { Quota } from '../../model/conditions.ts';
import type { Resources } from '../../model/resources.ts';
import type { Job, Pool, Run } from '../policy.ts';
import { Timeline } from '../reservations/timeline.ts';
import { asPoolState } from '../state/pool.ts';

/** A quota has one resource, which its timeline counts as CPUs. */
const counted = (cpus: number): Resources => ({ cpus, memoryBytes: 0, gpus: 0 });

interface Line {
  readonly left: Timeline;
  lastStartMs: number;
}

/** What is left of each quota over time, in an `Estimate`. */
export class QuotaPlan {
  private readonly lines = new Map<string, Line>();

  /** @param base a plan to extend. It is only read. */
  constructor(
    private readonly endMsOf: (run: Run) => number,
    private readonly base?: QuotaPlan,
  ) {}

  /** The first time from `fromMs` at which both the job's quotas and the pool's timeline have room. */
  earlyStart(job: Job, pool: Pool, timeline: Timeline, durationMs: number, fromMs: number): number {
    const draws = pool.drawsOf(job);
    for (;;) {
      const inPoolMs = (fromMs = timeline.earlyStart(job, durationMs, fromMs));
      for (const { quota, amount } of draws)
        if (fromMs < Infinity)
          fromMs = this.lineOf(quota, pool).left.earlyStart(counted(amount), durationMs, fromMs);
      if (fromMs === inPoolMs || fromMs === Infinity) return fromMs;
    }
  }

  take(job: Job, pool: Pool, startMs: number, endMs: number): void {
    for (const { quota, amount } of pool.drawsOf(job)) {
      const line = this.lineOf(quota, pool);
      line.left.take(counted(amount), startMs, endMs);
      if (job.after.length === 0) line.lastStartMs = startMs;
    }
  }

  /** The start of the last job that shares a quota with this one. */
  lastStartMs(job: Job, pool: Pool): number {
    let lastMs = -Infinity;
    for (const { quota } of pool.drawsOf(job))
      lastMs = Math.max(lastMs, this.lineOf(quota, pool).lastStartMs);
    return lastMs;
  }

  leftAt(quota: Quota, pool: Pool, timeMs: number): number {
    return this.lineOf(quota, pool).left.cpusAt(timeMs);
  }

  private lineOf(quota: Quota, pool: Pool): Line {
    let line = this.lines.get(quota.id);
    if (!line) {
      const ofBase = this.base?.lineOf(quota, pool);
      line = ofBase ? { ...ofBase, left: ofBase.left.copy() } : this.leftByRuns(quota, pool);
      this.lines.set(quota.id, line);
    }
    return line;
  }

  private leftByRuns(quota: Quota, pool: Pool): Line {
    const { quotaUse } = asPoolState(pool);
    const left = Timeline.constant(counted(quotaUse.left(quota)));
    const ends = [...quotaUse.amountsOf(quota)].map(([run, amount]) => ({
      amount,
      atMs: this.endMsOf(run),
    }));
    for (const { amount, atMs } of ends.sort((a, b) => a.atMs - b.atMs))
      left.release(counted(amount), atMs, Infinity);
    return { left, lastStartMs: -Infinity };
  }
}
