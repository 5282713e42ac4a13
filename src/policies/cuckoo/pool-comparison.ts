import { withinBudget } from '../../engine/refusals/filters.ts';
import type { Job, Pool, Refusal, View } from '../../engine/policy.ts';
import type { Timeline } from '../../engine/reservations/timeline.ts';
import { leastBy } from '../../methods/least.ts';
import { formatDuration } from '../../model/units.ts';
import type { Settings } from '../definition.ts';
import { choice, real } from '../parameters.ts';
import { foreignWaitAfter, waitMs } from '../shared/pool-estimates.ts';

export const parameters = {
  goal: choice('What to minimise among the pools within deadline and budget.', ['cost', 'time']),
  smallDiscount: real(
    'Taken off when the wait exceeds the run time by up to a quarter.',
    0.05,
    0,
    1,
  ),
  largeDiscount: real('Taken off when the wait exceeds the run time by more.', 0.1, 0, 1),
  leastCapacity: real('A pool with less than this share of its CPUs up is passed over.', 0.5, 0, 1),
};

/** What one pool would do for a job. */
export interface PoolEstimate {
  readonly pool: Pool;
  readonly waitMs: number;
  readonly finishMs: number;
  readonly discount: number;
  readonly price: number;
  readonly cost: number;
  /** A start that meets the deadline even if every job runs to its limit, if there is one. */
  readonly firmStartMs: number | undefined;
}

export interface Verdict {
  readonly estimates: readonly PoolEstimate[];
  /** The best pool. With a refusal, it is the one to use for best effort. */
  readonly chosen: PoolEstimate;
  readonly refusal: Refusal | undefined;
}

/** Compares the pools for one job after another. It changes nothing outside itself, so quotes can use it too. */
export class PoolComparison {
  private readonly timelines = new Map<Pool, Timeline>();
  private readonly addedBacklogMs = new Map<Pool, number>();

  /** @param unreserved pools where a job waits on a `likely` promise, which a new reservation would pass. */
  constructor(
    private readonly view: View,
    private readonly settings: Settings<typeof parameters>,
    private readonly unreserved: Set<Pool>,
  ) {}

  /** @param pools not empty. The engine has already filtered on access, memory and features. */
  compare(job: Job, pools: readonly Pool[]): Verdict {
    const estimates = pools.map((pool) => this.estimate(job, pool));
    const soonest = (among: readonly PoolEstimate[]) =>
      leastBy(among, (estimate) => [estimate.finishMs, estimate.cost])!;
    const cheapest = (among: readonly PoolEstimate[]) =>
      leastBy(among, (estimate) => [estimate.cost, estimate.waitMs, estimate.finishMs])!;
    const refuse = (chosen: PoolEstimate, by: string, reason: string) => ({
      estimates,
      chosen,
      refusal: { by, reason, temporary: true },
    });

    const strong = estimates.filter(
      ({ pool }) => pool.capacity.cpus >= this.settings.leastCapacity * pool.size.cpus,
    );
    if (strong.length === 0)
      return refuse(
        soonest(estimates),
        'capacity',
        'too much of every pool is faulty, down or drained',
      );

    const timely = strong.filter((estimate) => estimate.finishMs <= job.dueMs);
    if (timely.length === 0) {
      const best = soonest(strong);
      return refuse(
        best,
        'deadline',
        `the earliest finish, in ${best.pool.label}, is ${formatDuration(best.finishMs - job.dueMs)} too late`,
      );
    }

    // A job with no limit has only a guess for a cost, and its budget stops it in any case.
    const affordable = timely.filter(
      (estimate) => job.limitMs === Infinity || withinBudget(estimate.cost, job.budget),
    );
    if (affordable.length === 0) {
      const best = cheapest(timely);
      return refuse(
        best,
        'budget',
        `the cheapest pool in time, ${best.pool.label}, would cost ${Number(best.cost.toPrecision(4))}`,
      );
    }
    return {
      estimates,
      chosen: (this.settings.goal === 'cost' ? cheapest : soonest)(affordable),
      refusal: undefined,
    };
  }

  /** Counts a quoted job as placed, so that the later jobs of the quote wait behind it. */
  addTentatively(job: Job, { pool, firmStartMs }: PoolEstimate): void {
    this.addedBacklogMs.set(
      pool,
      (this.addedBacklogMs.get(pool) ?? 0) + pool.shareOf(job) * pool.holdMs(job),
    );
    if (firmStartMs === undefined) this.unreserved.add(pool);
    else this.timelineOf(pool).take(job, firmStartMs, firmStartMs + this.view.firmMs(job, pool));
  }

  private estimate(job: Job, pool: Pool): PoolEstimate {
    const { view } = this;
    const { nowMs } = view;
    const runMs = pool.holdMs(job);
    const queuedMs = waitMs(job, pool, nowMs) + (this.addedBacklogMs.get(pool) ?? 0);
    const foreignMs = foreignWaitAfter(queuedMs, job, pool, nowMs);
    const slotMs =
      job.deadlineMs < Infinity && !this.unreserved.has(pool) && view.canReserve(job, pool)
        ? this.timelineOf(pool).earlyStart(job, view.firmMs(job, pool), nowMs)
        : Infinity;
    const firm =
      slotMs < Infinity &&
      slotMs + view.firmMs(job, pool) <= Math.min(job.dueMs, view.lastFirmEndMs(job));
    // The reservable slot predicts the wait best, except in a fast pool, where jobs end well before their limits.
    const wait =
      slotMs === Infinity
        ? queuedMs
        : pool.speed <= 1
          ? slotMs - nowMs
          : Math.min(queuedMs, firm ? slotMs - nowMs : Infinity);
    const discount = discountFor(wait, runMs, this.settings);
    const price = pool.price * (1 - discount);
    return {
      pool,
      waitMs: wait + foreignMs,
      finishMs: nowMs + wait + foreignMs + runMs,
      discount,
      price,
      cost: pool.expectedCost(job, price),
      firmStartMs: firm ? slotMs : undefined,
    };
  }

  private timelineOf(pool: Pool): Timeline {
    if (!this.timelines.has(pool)) this.timelines.set(pool, this.view.firmTimeline(pool));
    return this.timelines.get(pool)!;
  }
}

export function discountFor(
  wait: number,
  runMs: number,
  settings: Settings<typeof parameters>,
): number {
  const excessMs = wait - runMs;
  if (excessMs <= 0) return 0;
  return excessMs <= runMs / 4 ? settings.smallDiscount : settings.largeDiscount;
}
