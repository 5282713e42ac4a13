import { JobMap } from '../../engine/containers/job-map.ts';
import type { Copied, Ending, Job, Pool, Quote, Round, View } from '../../engine/policy.ts';
import { expectationOf, together } from '../../engine/forecast/expectation.ts';
import { SAFE_CHANCE, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { Admissions } from './admissions.ts';
import { Assessor, type Assessment } from './assessor.ts';
import { Evidence } from './evidence.ts';
import { Odds } from './odds.ts';
import { PromiseBar } from './promise-bar.ts';
import { NO_PREFERENCES, type Proposal } from './proposal.ts';
import { whyRefused } from './refusal-text.ts';
import type { SavedPromiser } from './saved.ts';
import { SizeGuesser } from './size-guess.ts';

/** A job with no limit is neither promised nor refused until this many like it have completed. */
const LEAST_RUNS = 3;

/**
 * Quotes and promises deadlines for a policy. A promise is firm if reservations can be found for the jobs and
 * all their dependencies. Otherwise it is likely, if the chance of being on time is high enough.
 */
export class Promiser {
  readonly admissions: Admissions;
  private readonly evidence: Evidence;
  private readonly guesser: SizeGuesser;
  private readonly odds = new Odds();
  private readonly bar = new PromiseBar();
  private readonly assessor: Assessor;
  /** Each job's guess, fixed at its arrival so that the queue's order is stable. */
  private readonly guesses = new JobMap<Job, number>();

  /** @param original makes this a copy, which reads the original's run times and adds none. */
  constructor(
    preferences = NO_PREFERENCES,
    private readonly original?: Promiser,
  ) {
    const { odds, predictMs } = this;
    const evidence = (this.evidence = original?.evidence ?? new Evidence());
    this.guesser = original?.guesser ?? new SizeGuesser();
    const cautiousMs = (job: Job) => evidence.runTimesOf(job).cautiousMs;
    const { unreserved } = (this.admissions = new Admissions(
      preferences,
      this.guessMs,
      cautiousMs,
    ));
    this.assessor = new Assessor({ evidence, odds, unreserved, predictMs });
  }

  readonly predictMs = (job: Job, ranMs = 0): number =>
    this.evidence.runTimesOf(job).expectedAfterMs(ranMs);

  /** As `SizeGuesser.guessMs`. */
  readonly guessMs = (job: Job): number => this.guesses.get(job) ?? this.guesser.guessMs(job);

  evidenceFor(job: Job, ranMs?: number): string | undefined {
    return this.evidence.describe(job, ranMs);
  }

  copyFrom(original: Promiser, copied: Copied): void {
    this.admissions.copyFrom(original.admissions, copied);
    this.guesses.copyFrom(original.guesses, copied.jobs);
    this.odds.copyFrom(original.odds);
    this.bar.copyFrom(original.bar);
  }

  onArrival(job: Job, view: View): void {
    this.assessor.onAdmitted([], view);
    if (!this.original) this.evidence.onArrival(job, view);
    // A job with no limit is guessed afresh each time, since finished jobs are the only guide to its length.
    if (job.limitMs < Infinity) this.guesses.set(job, this.guesser.guessMs(job));
    this.bar.onPromised(job);
    this.admissions.onArrival(job);
  }

  onEnd(ending: Ending, { nowMs }: View): void {
    this.assessor.onChange('end');
    const { job, outcome } = ending;
    if (!this.original) {
      this.evidence.onEnd(ending);
      this.guesser.onEnd(ending);
    }
    if (outcome === 'requeued') {
      this.admissions.onArrival(job);
      return;
    }
    this.odds.onEnd(ending, nowMs);
    this.bar.onEnd(ending, nowMs);
    this.admissions.onEnd(job);
    this.guesses.delete(job);
  }

  onWithheld(): void {
    this.bar.onWithheld();
  }

  onCapacity(): void {
    this.assessor.onChange('capacity');
    this.admissions.onCapacity();
  }

  /** Makes reservations and promises for the round's arrivals. Call it first in every round. */
  admit(round: Round): void {
    const { assessor } = this;
    assessor.onAdmitted([], round);
    this.admissions.admit(
      round,
      (jobs, reserved) => {
        if (reserved) for (const job of jobs) round.promise(job, FIRM);
        else this.promiseIfLikely(jobs, round);
        assessor.onAdmitted(jobs, round);
      },
      (jobs, proposal) => this.skipsReservations(jobs, proposal, round),
    );
    assessor.onAdmitted(round.arrivals, round);
    if (round.arrivals.length > 0) this.odds.resolveOverdue(round.nowMs);
  }

  /** @param goesAfter whether a job in the queue would be served after these. */
  quote(jobs: readonly Job[], view: View, goesAfter?: (queued: Job) => boolean): Quote {
    const { assessor } = this;
    const [first] = jobs;
    if (!first) return {};
    if (jobs.some((job) => job.deadlineMs === Infinity)) {
      const estimate = assessor.ahead.estimateQueue(view, jobs, goesAfter);
      const expectedRuns = jobs.map((job) => estimate.add(job));
      return { forecast: this.summary(jobs, expectedRuns) };
    }
    const found = this.admissions.search.find(jobs, view, 'quote');
    const proposal = found && !this.skipsReservations(jobs, found, view, jobs) ? found : undefined;
    const expectedRuns = assessor.expectedRunsOf(jobs, view, jobs, proposal);
    const forecast = this.summary(jobs, expectedRuns);
    if (proposal) return { promise: FIRM, forecast };
    // With neither a limit nor a history, there is no evidence for a refusal either.
    if (!first.firm && !this.hasEvidence(jobs)) return { forecast };

    const assessment = assessor.assess(jobs, expectedRuns, view, jobs);
    const promise = assessment && this.promiseFor(assessment);
    if (promise) return { promise, forecast };
    const chance = assessment?.chance;
    // Such jobs could never be reserved, so they are refused only if they are expected to be late.
    const isUnreservable = first.limitMs === Infinity || first.array?.maxRunning !== undefined;
    if (isUnreservable && !first.firm && forecast && forecast.finishMs <= first.deadlineMs)
      return { forecast, chance };
    const odds = assessment && { ...assessment, needed: this.bar.chance };
    return { refusal: whyRefused(first, view, odds), forecast, chance };
  }

  save(): Json {
    return {
      predictor: this.guesser.save(),
      runs: this.evidence.save(),
      odds: this.odds.save(),
      credit: this.bar.credit,
    };
  }

  restore({ predictor, runs, odds, credit }: SavedPromiser): void {
    this.guesser.restore(predictor);
    this.evidence.restore(runs);
    if (odds) this.odds.restore(odds);
    this.bar.credit = credit;
  }

  private promiseIfLikely(jobs: readonly Job[], round: Round): void {
    const { assessor } = this;
    const expectedRuns = assessor.expectedRunsOf(jobs, round);
    for (const [index, job] of jobs.entries())
      assessor.ahead.remember(job, expectedRuns[index], round);
    const assessment = this.hasEvidence(jobs) && assessor.assess(jobs, expectedRuns, round);
    if (!assessment) return;
    // An array is on time if its last task is, so only that task is tracked.
    this.odds.track(assessment.outlook);
    const promise = this.promiseFor(assessment);
    for (const [index, job] of jobs.entries()) {
      if (!promise) round.stateChance(job, assessment.chance);
      if (!promise || round.promise(job, promise)) continue;
      this.bar.onPromised(job);
      if (round.prefersCheaper)
        this.admissions.priceLimits.waitForCheaperPool(job, expectedRuns[index]!, round);
    }
  }

  private promiseFor({ outlook, chance }: Assessment): DeadlinePromise | undefined {
    const isEnough = !outlook.job.firm && chance >= this.bar.chance;
    return isEnough ? { kind: 'likely', probability: chance } : undefined;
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
    if (!view.prefersCheaper || jobs[0]!.firm || !jobs.some(couldSave)) return false;
    const expectedRuns = this.assessor.expectedRunsOf(jobs, view, drafts);
    const assessment = this.assessor.assess(jobs, expectedRuns, view, drafts);
    if (!assessment || assessment.chance < Math.max(SAFE_CHANCE, this.bar.chance)) return false;
    const total = (poolOf: (job: Job, index: number) => Pool) =>
      jobs.reduce((sum, job, index) => sum + poolOf(job, index).expectedCost(job), 0);
    return total((_, index) => expectedRuns[index]!.pool) < total(proposed);
  }

  private hasEvidence(jobs: readonly Job[]): boolean {
    return jobs.every(
      (job) => job.limitMs < Infinity || this.evidence.runTimesOf(job).runs >= LEAST_RUNS,
    );
  }

  private summary(
    jobs: readonly Job[],
    all: readonly (ExpectedRun | undefined)[],
  ): Quote['forecast'] {
    return together(
      jobs.map((job, index) => all[index] && expectationOf(job, all[index], this.predictMs(job))),
    );
  }
}
