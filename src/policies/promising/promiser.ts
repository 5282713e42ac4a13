import type { Ending, Job, Pool, Quote, Round, View } from '../../engine/policy.ts';
import { SAFE_CHANCE, type Prospect } from '../../engine/forecast/prospect.ts';
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { Admissions } from './admissions.ts';
import { WorkAhead } from './ahead.ts';
import { Odds, type Bet } from './odds.ts';
import { NO_WISHES, type Plan } from './plan.ts';
import { RunTimePredictor } from './predictor.ts';
import { whyRefused } from './refusals.ts';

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
  private readonly ahead: WorkAhead;
  private readonly aheadAtLimits: WorkAhead;

  constructor(wishes = NO_WISHES) {
    this.admissions = new Admissions(wishes, this.predictMs);
    this.ahead = new WorkAhead(this.admissions.hopeful, this.predictMs);
    this.aheadAtLimits = new WorkAhead(this.admissions.hopeful, (job) => job.estimateMs);
  }

  readonly predictMs = (job: Job): number =>
    this.predictions.get(job) ?? this.predictor.predictMs(job);

  onArrival(job: Job, view: View): void {
    this.onAdmitted([], view);
    // A job with no limit has nothing but the latest experience to go by, so its prediction stays open.
    if (job.limitMs < Infinity) this.predictions.set(job, this.predictor.predictMs(job));
    this.admissions.onArrival(job);
  }

  onEnd(ending: Ending, { nowMs }: View): void {
    this.onChange();
    const { job, outcome } = ending;
    this.predictor.onEnd(ending);
    if (outcome === 'requeued') {
      this.admissions.onArrival(job);
      return;
    }
    this.odds.settle(job, outcome === 'completed' ? nowMs <= job.deadlineMs : undefined);
    this.admissions.onEnd(job);
    this.predictions.delete(job);
  }

  onCapacity(): void {
    this.onChange();
    this.admissions.onCapacity();
  }

  /** Call it first in every round. */
  admit(round: Round): void {
    this.onAdmitted([], round);
    this.admissions.admit(
      round,
      (jobs, reserved) => {
        this.promise(jobs, reserved, round);
        this.onAdmitted(jobs, round);
      },
      (jobs, plan) => this.forgoes(jobs, plan, round),
    );
    this.onAdmitted(round.arrivals, round);
    if (round.arrivals.length > 0) this.odds.settleOverdue(round.nowMs);
  }

  /** @param goesAfter whether a job in the queue would be served after these. */
  quote(jobs: readonly Job[], view: View, goesAfter?: (queued: Job) => boolean): Quote {
    if (jobs.length === 0) return {};
    if (jobs.some((job) => job.deadlineMs === Infinity)) {
      const forecast = this.ahead.forecastQueue(view, jobs, goesAfter);
      return {
        forecast: this.summary(
          jobs,
          jobs.map((job) => forecast.add(job)),
        ),
      };
    }
    const found = this.admissions.planner.planFor(jobs, view, 'quote');
    const plan = found && !this.forgoes(jobs, found, view, jobs) ? found : undefined;
    const prospects = this.prospectsOf(jobs, view, jobs, plan);
    const forecast = this.summary(jobs, prospects);
    if (plan) return { promise: FIRM, forecast };

    const verdict = this.weigh(jobs, prospects, view, jobs);
    if (verdict?.promise) return { promise: verdict.promise, forecast };
    // With neither a limit nor a history, there are no grounds for a refusal either.
    if (jobs.some((job) => !this.hasGrounds(job))) return { forecast };
    // A cap rules out a reservation whatever the load, so only a late forecast is cause to refuse.
    const { array, deadlineMs } = jobs[0]!;
    if (array?.maxRunning !== undefined && forecast && forecast.finishMs <= deadlineMs)
      return { forecast };
    return { refusal: whyRefused(jobs[0]!, view, forecast, verdict?.bet), forecast };
  }

  save(): Json {
    return { predictor: this.predictor.save(), odds: this.odds.save() };
  }

  restore(saved: Json): void {
    const { predictor, odds } = saved as { predictor: Json; odds: Json };
    this.predictor.restore(predictor);
    this.odds.restore(odds);
  }

  private onChange(): void {
    this.ahead.onChange();
    this.aheadAtLimits.onChange();
  }

  private onAdmitted(jobs: readonly Job[], view: View): void {
    this.ahead.onAdmitted(jobs, view);
    this.aheadAtLimits.onAdmitted(jobs, view);
  }

  private promise(jobs: readonly Job[], reserved: boolean, round: Round): void {
    if (reserved) {
      for (const job of jobs) if (!round.promise(job, FIRM)) this.odds.onFirmPromise();
      return;
    }
    const prospects = this.prospectsOf(jobs, round);
    for (const [index, job] of jobs.entries()) this.ahead.remember(job, prospects[index], round);
    const verdict = this.weigh(jobs, prospects, round);
    if (!verdict) return;
    // The tasks of an array stand or fall together, so only the last to finish teaches anything.
    this.odds.place(verdict.job, verdict.bet, verdict.promise !== undefined);
    if (!verdict.promise) return;
    for (const [index, job] of jobs.entries()) {
      round.promise(job, verdict.promise);
      if (round.thrifty) this.admissions.thrift.holdOut(job, prospects[index]!, round);
    }
  }

  /** A site that takes no reservations may be cheaper than the plan's, and all but as safe. */
  private forgoes(
    jobs: readonly Job[],
    plan: Plan,
    view: View,
    drafts: readonly Job[] = [],
  ): boolean {
    const planned = (job: Job) => plan.slotOf(job)!.pool;
    const couldSave = (job: Job) =>
      job.pools.some((pool) => pool.price < planned(job).price && !view.canReserve(job, pool));
    if (!view.thrifty || !jobs.some(couldSave)) return false;
    const prospects = this.prospectsOf(jobs, view, drafts);
    const promise = this.weigh(jobs, prospects, view, drafts)?.promise;
    if (!promise || promise.probability < SAFE_CHANCE) return false;
    const total = (poolOf: (job: Job, index: number) => Pool) =>
      jobs.reduce((sum, job, index) => sum + poolOf(job, index).expectedCost(job), 0);
    return total((_, index) => prospects[index]!.pool) < total(planned);
  }

  /** These jobs go after the reserved and the hopeful, and before the rest. None starts later than its slot. */
  private prospectsOf(
    jobs: readonly Job[],
    view: View,
    drafts: readonly Job[] = [],
    plan?: Plan,
  ): (Prospect | undefined)[] {
    const forecast = this.ahead.forecast(view, jobs, drafts, !plan);
    return jobs.map((job) => {
      const slot = plan?.slotOf(job);
      const prospect = forecast.add(job, slot && [slot.pool]);
      if (!slot || !prospect || prospect.startMs <= slot.startMs) return prospect;
      const { startMs } = slot;
      return { ...prospect, startMs, finishMs: startMs + prospect.finishMs - prospect.startMs };
    });
  }

  private weigh(
    jobs: readonly Job[],
    prospects: readonly (Prospect | undefined)[],
    view: View,
    drafts: readonly Job[] = [],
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
    let atLimits: Prospect | undefined;
    if (prospect.pool.site.foreignQueue && job.limitMs < Infinity) {
      const worst = this.aheadAtLimits.forecast(view, jobs, drafts, true);
      atLimits = jobs.map((each, index) => worst.add(each, [prospects[index]!.pool]))[last];
    }
    const bet = this.odds.assess(job, prospect, view.nowMs, atLimits);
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
