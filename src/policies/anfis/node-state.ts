import type { Job, Pool } from '../../engine/policy.ts';
import { debit, fitsWithin, tallyOf, type Tally } from '../../model/resources.ts';
import type { NodeInputs } from './models.ts';

/** What a local manager believes of a pool: its last report, and the jobs sent there since. */
export class NodeState {
  private waiting: number;
  private backlogMs: number;
  private readonly free: Tally;

  constructor(
    private readonly pool: Pool,
    nowMs: number,
  ) {
    this.waiting = pool.assigned.size;
    this.backlogMs = pool.backlogMs(nowMs);
    this.free = tallyOf(pool.free);
  }

  copyFor(pool: Pool): NodeState {
    const { waiting, backlogMs, free } = this;
    return Object.assign(new NodeState(pool, 0), { waiting, backlogMs, free: tallyOf(free) });
  }

  /** Adds a job that was sent to the pool. Otherwise every job between two reports would go to the same pool. */
  count(job: Job): void {
    this.backlogMs += this.pool.shareOf(job) * this.pool.holdMs(job);
    if (this.hasRoomFor(job)) debit(this.free, this.pool.heldBy(job));
    else this.waiting++;
  }

  /** From now until the job would end here. */
  burstMs(job: Job): number {
    return this.waitMs(job) + this.pool.expectedMs(job);
  }

  /**
   * The node model's inputs. Burst time is measured against the quickest pool, since no fixed range suits
   * jobs of both seconds and days. Its scale is the longer of the wait and the run there. With their sum,
   * long jobs would mind a backlog less than short ones, and the two would drift to different sites.
   */
  inputs(job: Job, quickest: NodeState, fullQueue: number): NodeInputs {
    const { capacity, speed } = this.pool;
    const excessMs = this.burstMs(job) - quickest.burstMs(job);
    const scaleMs = Math.max(quickest.waitMs(job), quickest.pool.expectedMs(job));
    return [
      clamp(this.waiting / (capacity.cpus * speed) / fullQueue),
      excessMs > 0 ? excessMs / (excessMs + scaleMs) : 0,
      clamp(1 - this.free.cpus / capacity.cpus),
      this.availableShare(job),
    ];
  }

  private waitMs(job: Job): number {
    return this.hasRoomFor(job) ? 0 : this.backlogMs;
  }

  private hasRoomFor(job: Job): boolean {
    return this.waiting === 0 && fitsWithin(this.pool.heldBy(job), this.free);
  }

  /** How much of the job's need is free, in whatever is scarcest. */
  private availableShare(job: Job): number {
    const shareOf = (kind: keyof Tally) => (job[kind] > 0 ? this.free[kind] / job[kind] : 1);
    return clamp(Math.min(shareOf('cpus'), shareOf('memoryBytes'), shareOf('gpus')));
  }
}

/** To the range of the models, 0 to 1. */
export function clamp(value: number): number {
  return Math.min(1, Math.max(0, value));
}
