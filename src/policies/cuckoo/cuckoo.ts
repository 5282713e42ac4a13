/** After Prakash, Saranya, Rukmani Jothi and Vigneshwaran, "An Optimal Job Scheduling in Grid Using Cuckoo Algorithm". */
import { z } from 'zod';
import type {
  Copied,
  Ending,
  Job,
  Policy,
  Pool,
  Quote,
  Reservation,
  Round,
  View,
} from '../../engine/policy.ts';
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { totalOf } from '../../model/total.ts';
import { formatDuration } from '../../model/units.ts';
import type { PolicyDefinition, Settings } from '../definition.ts';
import { byDeadline } from '../edf.ts';
import { ReservationRepair } from '../promising/reservation-repair.ts';
import { count, stateReader } from '../saved-state.ts';
import { assigning, type Placement } from '../shared/assigning.ts';
import { poolsUp } from '../shared/pool-estimates.ts';
import {
  discountFor,
  parameters,
  PoolComparison,
  type PoolEstimate,
  type Verdict,
} from './pool-comparison.ts';

const parseSaved = stateReader('cuckoo', z.object({ kept: count, broken: count }));

export const cuckoo: PolicyDefinition<typeof parameters> = {
  name: 'cuckoo',
  description:
    'The cheapest pool within deadline and budget, with discounts for waiting. Makes promises.',
  parameters,
  create: (settings) => new Cuckoo(settings),
};

/** Puts reserved jobs ahead of all others in a pool's queue, in the order of their slots. */
const RESERVED_RANK = -1e15;

class Cuckoo implements Policy {
  readonly order = byDeadline;
  private readonly placing = assigning((job, pools, round) => this.place(job, pools, round));
  private readonly repair = new ReservationRepair();
  /** For each pool, the last job to join its queue on a `likely` promise. */
  private readonly lastLikely = new Map<Pool, Job>();
  /** How many of its `likely` promises were kept and broken, which sets the probability of the next. */
  private record = { kept: 0, broken: 0 };

  constructor(private readonly settings: Settings<typeof parameters>) {}

  decide(round: Round): void {
    this.repair.run(round);
    this.placing.decide(round);
  }

  copyForForecast(copied: Copied): Policy {
    const copy = new Cuckoo(this.settings);
    copy.record = { ...this.record };
    for (const [pool, job] of this.lastLikely) {
      const last = copied.jobs.get(job);
      if (last) copy.lastLikely.set(copied.poolOf(pool), last);
    }
    return copy;
  }

  onCapacity(): void {
    this.repair.onCapacity();
  }

  quote(jobs: readonly Job[], view: View): Quote {
    // Pools are compared only for a ready job, so a job that must wait for others gets an empty quote.
    const unready = (job: Job) =>
      job.after.length > 0 || job.array?.maxRunning !== undefined || poolsUp(job).length === 0;
    if (jobs.some(unready)) return {};
    const comparison = this.comparison(view);
    const estimates: PoolEstimate[] = [];
    for (const job of jobs) {
      const { chosen, refusal } = comparison.compare(job, poolsUp(job));
      if (refusal && (job.deadlineMs < Infinity || refusal.by === 'budget')) return { refusal };
      comparison.addTentatively(job, chosen);
      estimates.push(chosen);
    }
    const [first] = estimates;
    if (!first) return {};
    const allFirm = estimates.every((estimate) => estimate.firmStartMs !== undefined);
    return {
      promise: jobs.some((job) => job.deadlineMs === Infinity)
        ? undefined
        : allFirm
          ? FIRM
          : this.likely(jobs.at(-1)!, estimates.at(-1)!),
      forecast: {
        pool: first.pool,
        startMs: view.nowMs + first.waitMs,
        finishMs: estimates.reduce((latest, estimate) => Math.max(latest, estimate.finishMs), 0),
        cost: totalOf(estimates, (estimate) => estimate.cost),
      },
    };
  }

  onEnd({ job, outcome }: Ending, { nowMs }: View): void {
    this.repair.onEnd(job);
    if (job.promise?.kind !== 'likely' || outcome !== 'completed') return;
    this.record[nowMs <= job.deadlineMs ? 'kept' : 'broken']++;
  }

  save(): Json {
    return this.record;
  }

  restore(saved: Json): void {
    this.record = parseSaved(saved);
  }

  private place(job: Job, pools: readonly Pool[], round: Round): Placement {
    if (job.reservation) return this.keepReservation(job.reservation);

    const verdict = this.comparison(round).compare(job, pools);
    const { pool, price, firmStartMs: startMs } = verdict.chosen;
    const reserved =
      !verdict.refusal && startMs !== undefined && !round.reserve([{ job, pool, startMs }]);
    if (!verdict.refusal && job.deadlineMs < Infinity) {
      round.promise(job, reserved ? FIRM : this.likely(job, verdict.chosen));
      if (!reserved) this.lastLikely.set(pool, job);
    }
    return {
      pool,
      price,
      rank: reserved ? RESERVED_RANK + startMs : -job.priority,
      scores: new Map(verdict.estimates.map((estimate) => [estimate.pool, estimate.cost])),
      reason: `${this.describe(verdict)}; a score is the cost`,
    };
  }

  /**
   * Places a job by its reservation from before a restart. The price was not stored, so it is worked out
   * again from the wait since submission, which is at least the wait that earned the discount.
   */
  private keepReservation({ job, pool, startMs }: Reservation): Placement {
    const discount = discountFor(startMs - job.submitMs, pool.holdMs(job), this.settings);
    const price = pool.price * (1 - discount);
    return {
      pool,
      price,
      rank: RESERVED_RANK + startMs,
      scores: new Map([[pool, pool.expectedCost(job, price)]]),
      reason: 'it holds a reservation there; a score is the cost',
    };
  }

  private comparison(view: View): PoolComparison {
    const waiting = [...this.lastLikely].filter(([, job]) => job.phase === 'assigned');
    return new PoolComparison(view, this.settings, new Set(waiting.map(([pool]) => pool)));
  }

  private describe({ chosen, refusal }: Verdict): string {
    if (refusal) return `it was refused and runs as best effort: ${refusal.reason}`;
    const discount =
      chosen.discount > 0 ? `, which earns ${Math.round(100 * chosen.discount)}% off` : '';
    const best = this.settings.goal === 'cost' ? 'cheapest' : 'quickest';
    return `that was the ${best} pool within its deadline and budget, with a wait of ${formatDuration(chosen.waitMs)}${discount}`;
  }

  /** Laplace's rule of succession, times the chance that any wait in a foreign queue is short enough. */
  private likely(job: Job, { pool, finishMs }: PoolEstimate): DeadlinePromise {
    const { kept, broken } = this.record;
    const slackMs = job.dueMs - finishMs + pool.foreignWaitMs(job);
    const probability =
      ((kept + 1) / (kept + broken + 2)) * pool.chanceWithin(job, Math.max(1, slackMs));
    return { kind: 'likely', probability };
  }
}
