import { Forecast, type Prospect } from '../../engine/forecast.ts';
import type { Ending, Job, Quote, Round, View } from '../../engine/policy.ts';
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { formatDuration } from '../../model/units.ts';
import { Admissions } from './admissions.ts';
import { Odds, type Bet } from './odds.ts';
import { NO_WISHES, planFor, type Plan } from './plan.ts';
import { RunTimePredictor } from './predictor.ts';

/** A job with no limit is promised nothing, and refused nothing, until so many like it have finished. */
const LEAST_RUNS = 3;

/**
 * Answers deadlines for a policy. A promise is firm if reservations can be found for the jobs and all
 * that they wait for. Otherwise it is likely, if the odds are good enough.
 */
export class Promiser {
  readonly admissions: Admissions;
  private readonly predictor = new RunTimePredictor();
  private readonly odds = new Odds();
  /** Each job's prediction is made once, so that forecasts are cheap and the queue's order stands still. */
  private readonly predictions = new Map<Job, number>();
  private mustReclaim = true;

  constructor(private readonly wishes = NO_WISHES) {
    this.admissions = new Admissions(wishes, this.predictMs);
  }

  readonly predictMs = (job: Job): number =>
    this.predictions.get(job) ?? this.predictor.predictMs(job);

  onArrival(job: Job): void {
    // A job with no limit has nothing but the latest experience to go by, so its prediction stays open.
    if (job.limitMs < Infinity) this.predictions.set(job, this.predictor.predictMs(job));
    this.admissions.onArrival(job);
  }

  onEnd(ending: Ending, { nowMs }: View): void {
    const { job, outcome } = ending;
    this.predictor.onEnd(ending);
    if (outcome === 'requeued') {
      this.admissions.onArrival(job);
      this.mustReclaim = true;
      return;
    }
    this.odds.settle(job, outcome === 'completed' ? nowMs <= job.deadlineMs : undefined);
    this.admissions.onEnd(job);
    this.predictions.delete(job);
  }

  onCapacity(): void {
    this.mustReclaim = true;
  }

  /** Call it first in every round. */
  admit(round: Round): void {
    if (this.mustReclaim) this.admissions.reclaim(this.predictions.keys());
    this.mustReclaim = false;
    this.admissions.admit(round, (jobs, reserved) => {
      if (reserved) {
        for (const job of jobs) if (!round.promise(job, FIRM)) this.odds.onFirmPromise();
        return;
      }
      const verdict = this.weigh(jobs, this.prospectsOf(jobs, round), round);
      if (!verdict) return;
      // The tasks of an array stand or fall together, so only the last to finish teaches anything.
      this.odds.place(verdict.job, verdict.bet, verdict.promise !== undefined);
      if (verdict.promise) for (const job of jobs) round.promise(job, verdict.promise);
    });
    if (round.arrivals.length > 0) this.odds.settleOverdue(round.nowMs);
  }

  /** @param goesAfter whether a job in the queue would be served after these. */
  quote(jobs: readonly Job[], view: View, goesAfter?: (queued: Job) => boolean): Quote {
    if (jobs.some((job) => job.deadlineMs === Infinity)) {
      const forecast = new Forecast(view, this.predictMs, jobs).addWaiting(goesAfter);
      return {
        forecast: this.summary(
          jobs,
          jobs.map((job) => forecast.add(job)),
        ),
      };
    }
    const plan = planFor(jobs, view, this.wishes, jobs);
    const prospects = this.prospectsOf(jobs, view, jobs, plan);
    const forecast = this.summary(jobs, prospects);
    if (plan) return { promise: FIRM, forecast };

    const verdict = this.weigh(jobs, prospects, view);
    if (verdict?.promise) return { promise: verdict.promise, forecast };
    // With neither a limit nor a history, there are no grounds for a refusal either.
    if (jobs.some((job) => !this.hasGrounds(job))) return { forecast };
    // A cap rules out a reservation whatever the load, so only a late forecast is cause to refuse.
    const { array, deadlineMs } = jobs[0]!;
    if (array?.maxRunning !== undefined && forecast && forecast.finishMs <= deadlineMs)
      return { forecast };
    const reason =
      verdict && forecast
        ? `${whyNotFirm(jobs[0]!, view)}; it should finish in about ${formatDuration(forecast.finishMs - view.nowMs)}, with a ${Math.round(100 * verdict.bet.probability)}% chance of being on time`
        : 'too much of every pool that could run it is down';
    return { refusal: { by: 'deadline', reason, temporary: true }, forecast };
  }

  save(): Json {
    return { predictor: this.predictor.save(), odds: this.odds.save() };
  }

  restore(saved: Json): void {
    const { predictor, odds } = saved as { predictor: Json; odds: Json };
    this.predictor.restore(predictor);
    this.odds.restore(odds);
  }

  /** These jobs go after the reserved and the hopeful, and before the rest. None starts later than its slot. */
  private prospectsOf(
    jobs: readonly Job[],
    view: View,
    drafts: readonly Job[] = [],
    plan?: Plan,
  ): (Prospect | undefined)[] {
    const forecast = new Forecast(view, this.predictMs, drafts).addWaiting(() => true);
    if (!plan)
      for (const job of this.admissions.hopeful) if (job.phase === 'queued') forecast.add(job);
    return jobs.map((job) => {
      const slot = plan?.slotOf(job);
      const prospect = forecast.add(job, slot && [slot.pool]);
      if (!slot || !prospect || prospect.startMs <= slot.startMs) return prospect;
      return { ...slot, finishMs: slot.startMs + prospect.finishMs - prospect.startMs };
    });
  }

  private weigh(
    jobs: readonly Job[],
    prospects: readonly (Prospect | undefined)[],
    { nowMs }: View,
  ): { job: Job; bet: Bet; promise: DeadlinePromise | undefined } | undefined {
    if (
      !prospects.every((prospect) => prospect !== undefined) ||
      !jobs.every((job) => this.hasGrounds(job))
    )
      return undefined;
    const last = prospects.reduce(
      (latest, { finishMs }, index) => (finishMs >= prospects[latest]!.finishMs ? index : latest),
      0,
    );
    const job = jobs[last]!;
    const prospect = prospects[last]!;
    const bet = this.odds.assess(job, prospect, nowMs);
    const funded = this.predictedCost(job, prospect) <= job.budget;
    const worthy = funded && this.odds.isWorthPromising(bet);
    // With no limit, the past runs are all the evidence, and Laplace's rule says how far a few of them go.
    const ceiling = job.limitMs < Infinity ? 1 : 1 - 1 / (this.predictor.runsLike(job) + 2);
    const probability = Math.min(bet.probability, ceiling);
    return { job, bet, promise: worthy ? { kind: 'likely', probability } : undefined };
  }

  private predictedCost(job: Job, { pool }: Prospect): number {
    return pool.expectedCost(job) * (this.predictMs(job) / job.estimateMs);
  }

  private hasGrounds(job: Job): boolean {
    return job.limitMs < Infinity || this.predictor.runsLike(job) >= LEAST_RUNS;
  }

  private summary(jobs: readonly Job[], all: readonly (Prospect | undefined)[]): Quote['forecast'] {
    const prospects = all.filter((prospect) => prospect !== undefined);
    if (prospects.length === 0 || prospects.length < all.length) return undefined;

    return {
      pool: prospects[0]!.pool,
      startMs: prospects.reduce((first, { startMs }) => Math.min(first, startMs), Infinity),
      finishMs: prospects.reduce((last, { finishMs }) => Math.max(last, finishMs), -Infinity),
      cost: prospects.reduce(
        (sum, prospect, index) => sum + this.predictedCost(jobs[index]!, prospect),
        0,
      ),
    };
  }
}

/** More time would not help a job that can have no reservation, so the user is told what would. */
function whyNotFirm(job: Job, view: View): string {
  if (job.limitMs === Infinity) return 'a job with no limit can have no reservation';
  if (job.array?.maxRunning !== undefined)
    return 'an array that runs so many at a time can have no reservation';
  const ruledOut = job.pools.some((pool) => !view.canReserve(job, pool));
  return `no reservation is free in time${ruledOut && job.budget < Infinity ? ' where the budget covers the whole limit' : ''}`;
}
