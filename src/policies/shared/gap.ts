import type { Demand, Job, Pool, Room, Round, View } from '../../engine/policy.ts';
import { debit, type Tally } from '../../model/resources.ts';
import { freePool, QUICKEST, type PoolRule } from './placement.ts';

/** When and where the head of the queue is to start, and what it will leave unused there. */
export interface Shadow extends Room {
  readonly pool: Pool;
  readonly spare: Tally;
}

/** Whether every CPU is taken. It spares the search of a deep queue for a job that fits. */
export function isFull({ pools }: View): boolean {
  return !pools.some(({ free }) => free.cpus > 0);
}

/** The capacity that is free now and can be used without delaying the head of the queue. */
export class Gap {
  private readonly windowMs: number;
  private readonly hasOnePool: boolean;

  /** @param rule absent for jobs that are assigned, and may use the shadow's pool only. */
  constructor(
    readonly round: Round,
    private readonly shadow: Shadow,
    private readonly rule?: PoolRule,
  ) {
    this.windowMs = shadow.atMs - round.nowMs;
    this.hasOnePool = !rule || round.pools.length === 1;
  }

  /** Whether a job might fit the gap. It is a quick test, and never rejects a job that could start. */
  readonly mayHold = (demand: Demand): boolean => {
    if (this.hasOnePool) return this.mayHoldIn(this.shadow.pool, demand);
    for (const pool of demand.pools) if (this.mayHoldIn(pool, demand)) return true;
    return false;
  };

  poolFor(job: Job): Pool | undefined {
    const allowed = (pool: Pool) =>
      pool === this.shadow.pool
        ? !this.outlasts(job, pool) || pool.fitsBeside(job, this.shadow)
        : this.rule !== undefined;
    return freePool(this.round, job, this.rule ?? QUICKEST, allowed);
  }

  tryToStart(job: Job): void {
    const pool = this.poolFor(job);
    if (!pool) return;
    const why = this.rule?.describe(job);
    const options = why && {
      scores: why.scores,
      reason: `it was backfilled, and ${why.reason ?? ''}`,
    };
    const beside = this.shadow.claim && this.outlasts(job, pool) ? this.shadow.claim : undefined;
    this.round.start(job, pool, options, beside);
    if (this.outlasts(job, pool)) debit(this.shadow.spare, pool.heldBy(job));
  }

  private mayHoldIn(pool: Pool, demand: Demand): boolean {
    if (!pool.fitsNow(demand)) return false;
    if (pool !== this.shadow.pool || pool.fitsBeside(demand, this.shadow)) return true;
    return Math.round(demand.estimateMs / pool.speed) <= this.windowMs;
  }

  private outlasts(job: Job, pool: Pool): boolean {
    return pool === this.shadow.pool && pool.expectedMs(job) > this.windowMs;
  }
}
