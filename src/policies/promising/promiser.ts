import { JobMap } from '../../engine/containers/job-map.ts';
import type { Ending, Job, Pool, Quote, Round, View } from '../../engine/policy.ts';
import { movedTo, SAFE_CHANCE, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import { together } from '../../engine/forecast/queue-forecast.ts';
import { leastBy } from '../../methods/least.ts';
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { Admissions } from './admissions.ts';
import { WorkAhead } from './work-ahead.ts';
import { OnTimeModel, type Assessment } from './on-time-model.ts';
import { NO_PREFERENCES, type Proposal } from './proposal.ts';
import { RunTimePredictor } from './predictor.ts';
import { whyRefused } from './refusal-text.ts';
import type { SavedPromiser } from './saved.ts';

/** A job with no limit is neither promised nor refused until this many like it have finished. */
const LEAST_RUNS = 3;

/**
 * Quotes and promises deadlines for a policy. A promise is firm if reservations can be found for the jobs and
 * all their dependencies. Otherwise it is likely, if the chance of being on time is high enough.
 */
export class Promiser {
  readonly admissions: Admissions;
  private readonly predictor = new RunTimePredictor();
  private readonly onTime = new OnTimeModel();
  /** Each job's prediction, fixed at its arrival so that forecasts are cheap and the queue's order is stable. */
  private readonly predictions = new JobMap<Job, number>();
  private readonly ahead: WorkAhead;
  private readonly aheadAtLimits: WorkAhead;

  constructor(preferences = NO_PREFERENCES) {
    this.admissions = new Admissions(preferences, this.predictMs);
    this.ahead = new WorkAhead(this.admissions.unreserved, this.predictMs);
    this.aheadAtLimits = new WorkAhead(this.admissions.unreserved, (job) => job.estimateMs);
  }

  readonly predictMs = (job: Job): number =>
    this.predictions.get(job) ?? this.predictor.predictMs(job);

  onArrival(job: Job, view: View): void {
    this.onAdmitted([], view);
    // A job with no limit is predicted afresh each time, since finished jobs are the only guide to its length.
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
    this.onTime.resolve(job, outcome === 'completed' ? nowMs <= job.deadlineMs : undefined);
    this.admissions.onEnd(job);
    this.predictions.delete(job);
  }

  onCapacity(): void {
    this.onChange();
    this.admissions.onCapacity();
  }

  /** Makes reservations and promises for the round's arrivals. Call it first in every round. */
  admit(round: Round): void {
    this.onAdmitted([], round);
    this.admissions.admit(
      round,
      (jobs, reserved) => {
        this.promise(jobs, reserved, round);
        this.onAdmitted(jobs, round);
      },
      (jobs, proposal) => this.skipsReservations(jobs, proposal, round),
    );
    this.onAdmitted(round.arrivals, round);
    if (round.arrivals.length > 0) this.onTime.resolveOverdue(round.nowMs);
  }

  /** @param goesAfter whether a job in the queue would be served after these. */
  quote(jobs: readonly Job[], view: View, goesAfter?: (queued: Job) => boolean): Quote {
    if (jobs.length === 0) return {};
    if (jobs.some((job) => job.deadlineMs === Infinity)) {
      const forecast = this.ahead.forecastQueue(view, jobs, goesAfter);
      const expectedRuns = jobs.map((job) => forecast.add(job));
      return { forecast: this.summary(jobs, expectedRuns) };
    }
    const found = this.admissions.search.find(jobs, view, 'quote');
    const proposal = found && !this.skipsReservations(jobs, found, view, jobs) ? found : undefined;
    const expectedRuns = this.expectedRunsOf(jobs, view, jobs, proposal);
    const forecast = this.summary(jobs, expectedRuns);
    if (proposal) return { promise: FIRM, forecast };

    const verdict = this.assess(jobs, expectedRuns, view, jobs);
    if (verdict?.promise) return { promise: verdict.promise, forecast };
    // With neither a limit nor a history, there is no evidence for a refusal either.
    if (jobs.some((job) => !this.hasEvidence(job))) return { forecast };
    // An array with `maxRunning` can never be reserved, so it is refused only if its forecast is late.
    const { array, deadlineMs } = jobs[0]!;
    if (array?.maxRunning !== undefined && forecast && forecast.finishMs <= deadlineMs)
      return { forecast };
    return { refusal: whyRefused(jobs[0]!, view, forecast, verdict?.assessment), forecast };
  }

  save(): Json {
    return { predictor: this.predictor.save(), odds: this.onTime.save() };
  }

  restore({ predictor, odds }: SavedPromiser): void {
    this.predictor.restore(predictor);
    this.onTime.restore(odds);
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
      for (const job of jobs) if (!round.promise(job, FIRM)) this.onTime.onFirmPromise();
      return;
    }
    const expectedRuns = this.expectedRunsOf(jobs, round);
    for (const [index, job] of jobs.entries()) this.ahead.remember(job, expectedRuns[index], round);
    const verdict = this.assess(jobs, expectedRuns, round);
    if (!verdict) return;
    // An array is on time if its last task is, so only that task is tracked.
    this.onTime.track(verdict.job, verdict.assessment, verdict.promise !== undefined);
    if (!verdict.promise) return;
    for (const [index, job] of jobs.entries()) {
      round.promise(job, verdict.promise);
      if (round.prefersCheaper)
        this.admissions.priceLimits.waitForCheaperPool(job, expectedRuns[index]!, round);
    }
  }

  /**
   * Whether to pass up the proposed reservations for a cheaper site that takes none, but is almost certainly
   * in time.
   */
  private skipsReservations(
    jobs: readonly Job[],
    proposal: Proposal,
    view: View,
    drafts: readonly Job[] = [],
  ): boolean {
    const proposed = (job: Job) => proposal.slotOf(job)!.pool;
    const couldSave = (job: Job) =>
      job.pools.some((pool) => pool.price < proposed(job).price && !view.canReserve(job, pool));
    if (!view.prefersCheaper || !jobs.some(couldSave)) return false;
    const expectedRuns = this.expectedRunsOf(jobs, view, drafts);
    const promise = this.assess(jobs, expectedRuns, view, drafts)?.promise;
    if (!promise || promise.probability < SAFE_CHANCE) return false;
    const total = (poolOf: (job: Job, index: number) => Pool) =>
      jobs.reduce((sum, job, index) => sum + poolOf(job, index).expectedCost(job), 0);
    return total((_, index) => expectedRuns[index]!.pool) < total(proposed);
  }

  /**
   * Forecasts these jobs behind the other jobs with deadlines. With a proposal, none starts later than its
   * reservation.
   */
  private expectedRunsOf(
    jobs: readonly Job[],
    view: View,
    drafts: readonly Job[] = [],
    proposal?: Proposal,
  ): (ExpectedRun | undefined)[] {
    const forecast = this.ahead.forecast(view, jobs, drafts, !proposal);
    return jobs.map((job) => {
      const slot = proposal?.slotOf(job);
      const expected = forecast.add(job, slot && [slot.pool]);
      if (!slot || !expected || expected.startMs <= slot.startMs) return expected;
      return movedTo(expected, slot.startMs);
    });
  }

  /**
   * Judges the job that finishes last, and gives a likely promise if it qualifies. Undefined if there is no
   * evidence.
   */
  private assess(
    jobs: readonly Job[],
    expectedRuns: readonly (ExpectedRun | undefined)[],
    view: View,
    drafts: readonly Job[] = [],
  ): { job: Job; assessment: Assessment; promise: DeadlinePromise | undefined } | undefined {
    if (!expectedRuns.every((expected) => expected !== undefined)) return undefined;
    if (!jobs.every((job) => this.hasEvidence(job))) return undefined;
    const last = leastBy(expectedRuns.keys(), (index) => [-expectedRuns[index]!.finishMs, -index])!;
    const job = jobs[last]!;
    const expected = expectedRuns[last]!;
    let atLimits: ExpectedRun | undefined;
    if (expected.pool.site.foreignQueue && job.limitMs < Infinity) {
      const worst = this.aheadAtLimits.forecast(view, jobs, drafts, true);
      atLimits = jobs.map((each, index) => worst.add(each, [expectedRuns[index]!.pool]))[last];
    }
    const assessment = this.onTime.assess(job, expected, view.nowMs, atLimits);
    const isAffordable = this.predictedCost(job, expected) <= job.budget;
    const isPromisable = isAffordable && this.onTime.isWorthPromising(assessment);
    // With no limit, past runs are the only evidence, so Laplace's rule of succession caps the probability.
    const ceiling = job.limitMs < Infinity ? 1 : 1 - 1 / (this.predictor.runsLike(job) + 2);
    const probability = Math.min(assessment.probability, ceiling);
    return { job, assessment, promise: isPromisable ? { kind: 'likely', probability } : undefined };
  }

  private predictedCost(job: Job, { pool }: ExpectedRun): number {
    return pool.expectedCost(job) * (this.predictMs(job) / job.estimateMs);
  }

  private hasEvidence(job: Job): boolean {
    return job.limitMs < Infinity || this.predictor.runsLike(job) >= LEAST_RUNS;
  }

  private summary(
    jobs: readonly Job[],
    all: readonly (ExpectedRun | undefined)[],
  ): Quote['forecast'] {
    const parts = all.map((expected, index) => {
      if (!expected) return undefined;
      const { pool, startMs, finishMs } = expected;
      return { pool, startMs, finishMs, cost: this.predictedCost(jobs[index]!, expected) };
    });
    const whole = together(parts);
    return whole && { ...whole, pool: parts[0]!.pool };
  }
}
