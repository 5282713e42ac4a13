import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Job } from '../../engine/policy.ts';
import { chanceInTime, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import { OnlineLogistic } from '../../methods/logistic.ts';
import type { Json } from '../../model/json.ts';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';

/** The initial weights use only the forecast's slack: three times the time needed gives 85%. */
export const FIRST_WEIGHTS = [0, 1.6, 0, 0, 0, 0, 0, 0];

/** The share of all promises that may be broken. The aim is 99% kept, and this leaves room for bad luck. */
const ALLOWED_BREAKS = 0.008;
/** The probability that a promise needs. It moves from `usual` to either end as credit reaches ±`AMPLE_CREDIT`. */
const THRESHOLD = { inCredit: 0.6, usual: 0.95, inDebt: 0.998 };
const CREDIT_TIED_UP = 0.2;
const AMPLE_CREDIT = 40;
const RECENCY = 0.1;
/** The most tracked jobs that one round resolves for having passed their deadlines. */
const MOST_RESOLVED = 5000;

const clamp = (value: number, bound: number) => Math.max(-bound, Math.min(bound, value));

export interface Assessment {
  readonly features: readonly number[];
  readonly probability: number;
}

/**
 * The chance that a job with no reservation meets its deadline, and whether that is enough to promise. It
 * learns from every such job, promised or not. Each promise earns a little credit and each broken one costs
 * 1, so the threshold rises when too many break.
 */
export class OnTimeModel {
  private model = new OnlineLogistic(FIRST_WEIGHTS);
  private credit = 0;
  private openPromises = 0;
  /** A moving average of recent outcomes, from -1 (all late) to 1 (all on time): overall, and by user. */
  private recentSuccess = 0;
  private readonly recentSuccessByUser = new Map<string, number>();
  private readonly open = new Map<Job, Assessment & { promised: boolean; turn: number }>();
  private readonly byDeadline = new OrderedSet<Job>();
  private turns = 0;

  /** @param atLimits for a job sent to a foreign queue, its forecast if all our jobs run to their limits. */
  assess(job: Job, expected: ExpectedRun, nowMs: number, atLimits?: ExpectedRun): Assessment {
    const { pool, startMs, finishMs } = expected;
    const leftMs = Math.max(1, job.deadlineMs - nowMs);
    const logRatio = (a: number, b: number) => clamp(Math.log(a / Math.max(SECOND_MS, b)), 4);
    const features = [
      1,
      logRatio(leftMs, finishMs - nowMs),
      Number(startMs <= nowMs),
      logRatio(leftMs, pool.expectedMs(job)),
      logRatio(leftMs, HOUR_MS) / 2,
      Math.sqrt(pool.shareOf(job)) * 4,
      this.recentSuccess,
      this.recentSuccessByUser.get(job.user) ?? 0,
    ];
    let probability = this.model.probability(features);
    if (pool.site.foreignQueue) {
      // It is in time if the prediction and the wait both hold, or if the wait leaves room for its limit.
      probability = Math.max(
        probability * chanceInTime(job, expected, finishMs - startMs),
        atLimits ? chanceInTime(job, atLimits, pool.holdMs(job)) : 0,
      );
    }
    return { features, probability: Math.min(0.999, probability) };
  }

  isWorthPromising({ probability }: Assessment): boolean {
    // Promises tend to break together, so some credit is set aside for each open one.
    const creditLevel = clamp((this.credit - CREDIT_TIED_UP * this.openPromises) / AMPLE_CREDIT, 1);
    const range =
      creditLevel > 0 ? THRESHOLD.usual - THRESHOLD.inCredit : THRESHOLD.inDebt - THRESHOLD.usual;
    return probability >= THRESHOLD.usual - creditLevel * range;
  }

  onFirmPromise(): void {
    this.credit += ALLOWED_BREAKS;
  }

  /** Follows a job until its outcome is known. A promise is charged its risk now, so that a burst cannot overspend. */
  track(job: Job, assessment: Assessment, promised: boolean): void {
    this.open.set(job, { ...assessment, promised, turn: this.turns++ });
    this.byDeadline.add(job, job.deadlineMs);
    if (!promised) return;
    this.openPromises++;
    this.credit += ALLOWED_BREAKS - (1 - assessment.probability);
  }

  /** Learns from a job's outcome. `met` is undefined if it failed or was cancelled, which teaches nothing. */
  resolve(job: Job, met: boolean | undefined): void {
    const assessment = this.open.get(job);
    if (!assessment) return;
    this.open.delete(job);
    this.byDeadline.delete(job);
    if (assessment.promised) {
      this.openPromises--;
      this.credit += 1 - assessment.probability - Number(met === false);
    }
    if (met === undefined) return;
    this.model.learn(assessment.features, met);
    const blend = (before: number, weight: number) => before + weight * ((met ? 1 : -1) - before);
    this.recentSuccess = blend(this.recentSuccess, RECENCY);
    const ofUser = this.recentSuccessByUser.get(job.user) ?? 0;
    this.recentSuccessByUser.set(job.user, blend(ofUser, 2 * RECENCY));
  }

  /**
   * Counts jobs as late once their deadlines pass. Waiting for them to end would make the model optimistic
   * under load.
   */
  resolveOverdue(nowMs: number): void {
    const overdue = [];
    for (const job of this.byDeadline)
      if (job.deadlineMs >= nowMs || overdue.push(job) === MOST_RESOLVED) break;
    overdue.sort((a, b) => this.open.get(a)!.turn - this.open.get(b)!.turn);
    for (const job of overdue) this.resolve(job, false);
  }

  save(): Json {
    return { weights: this.model.weights, evidence: this.model.evidence, credit: this.credit };
  }

  restore({
    weights,
    evidence,
    credit,
  }: {
    weights: number[];
    evidence: number[];
    credit: number;
  }): void {
    this.model = new OnlineLogistic(weights, evidence);
    this.credit = credit;
  }
}
