import { JobMap } from '../../engine/containers/job-map.ts';
import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Ending, Job, Round, View } from '../../engine/policy.ts';
import { MOST_COPIED } from '../../engine/forecast/front.ts';
import type { Grid } from '../../model/grid.ts';
import type { Json } from '../../model/json.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Replay } from '../definition.ts';
import { SeenJob, type PastJob } from './history.ts';
import type { Learner, Situation } from './learner.ts';
import type { WaitLimits } from './wait-limits.ts';
import { runTrial, type Trial } from './trial.ts';
import { runBaseline, EasyBaseline, type BaselineRun } from './easy-baseline.ts';

/** A trial replays this many of the latest jobs. Reservations make a replay several times slower. */
const TRIAL_JOBS = { withDeadlines: 500, without: 1500 };
/** The number of arrivals between trials. It grows with the jobs seen, and with the backlog that a review must read. */
const TRIAL_EVERY = { least: 100, most: 1500, shareOfBacklog: 0.05 };
const BASELINE_EVERY = 200;
/** No review is made this soon after the first submission, since there is too little to learn from. */
const LEAST_PAST_MS = 10 * SECOND_MS;

type Request = {
  readonly grid: Json;
  readonly baselineJobs: readonly PastJob[];
  readonly trial: Trial | null;
};
type Answer = { readonly times: BaselineRun; readonly costs: Record<string, number> | null };

/** The slow half of a review, which may run on another thread. */
export function review(input: Json, replay: Replay): Answer {
  const { baselineJobs, trial, ...request } = input as Request;
  const grid = request.grid as unknown as Grid;
  return {
    times: runBaseline(baselineJobs, grid, replay),
    costs: trial && runTrial(trial, grid, replay),
  };
}

interface Parts {
  readonly waitLimits: WaitLimits;
  readonly learner: Learner | undefined;
  readonly predictMs: Predictor;
  readonly fairness: number;
}

/**
 * Keeps recent jobs, and asks for reviews of them. A review replays them under EASY, to learn what counts as
 * a long wait, and sometimes under every strategy (a trial).
 */
export class Reviews {
  readonly baseline = new EasyBaseline();
  private readonly unfinished = new JobMap<Job, SeenJob>();
  private recent: SeenJob[] = [];
  private seen = 0;
  private firstSubmitMs = Infinity;
  private nextTrialAt = TRIAL_EVERY.least;
  private lastReviewMs = -Infinity;
  private pending: { readonly askedMs: number; readonly situation: Situation } | undefined;

  constructor(private readonly parts: Parts) {}

  /** A copy goes on with the baseline only if it has all of its jobs. It makes no trials. */
  copyFrom(original: Reviews, { jobs }: Copied): void {
    this.baseline.longestMs = original.baseline.longestMs;
    if (jobs.size < original.unfinished.size || original.baseline.size > MOST_COPIED) return;
    this.firstSubmitMs = original.firstSubmitMs;
    this.lastReviewMs = original.pending ? -Infinity : original.lastReviewMs;
    for (const [job, copy] of jobs)
      this.unfinished.set(copy, original.unfinished.get(job)!.copyFor(copy));
    this.baseline.copyFrom(original.baseline, (seen) => {
      const copy = jobs.get(seen.job);
      return copy ? this.unfinished.get(copy)! : seen;
    });
  }

  onArrival(job: Job): void {
    const seenJob = new SeenJob(job, this.parts.predictMs);
    this.unfinished.set(job, seenJob);
    this.baseline.add(seenJob);
    this.seen++;
    this.firstSubmitMs = Math.min(this.firstSubmitMs, job.submitMs);
    if (this.recent.push(seenJob) > 2 * TRIAL_JOBS.without)
      this.recent = this.recent.slice(-TRIAL_JOBS.without);
  }

  onEnd(ending: Ending): void {
    this.unfinished.get(ending.job)?.onEnd(ending);
    if (ending.outcome !== 'requeued') this.unfinished.delete(ending.job);
  }

  /** @param someoneIsOverdue whether a job seems to have waited too long, which is a reason to update the baseline. */
  requestIfDue(round: Round, situation: Situation, someoneIsOverdue: boolean): void {
    const { baseline } = this;
    const { waitLimits, learner, fairness } = this.parts;
    const { nowMs } = round;
    if (nowMs - this.firstSubmitMs < LEAST_PAST_MS) return;
    const trialIsDue = learner !== undefined && this.seen >= this.nextTrialAt;
    const baselineIsDue =
      baseline.unreviewed > Math.max(BASELINE_EVERY, baseline.size / 2) ||
      (someoneIsOverdue && nowMs - this.lastReviewMs > waitLimits.longWaitMs / 10);
    if (this.pending || !(trialIsDue || baselineIsDue)) return;

    let trial: Trial | null = null;
    if (trialIsDue) {
      const jobs = this.recent
        .slice(-TRIAL_JOBS[situation.deadlines ? 'withDeadlines' : 'without'])
        .flatMap((seenJob) => (seenJob.neverRan ? [] : seenJob.asPast(nowMs)));
      trial = jobs.length > 0 ? { jobs, recentLoad: waitLimits.recentLoad, fairness } : null;
      const most = Math.max(TRIAL_EVERY.most, TRIAL_EVERY.shareOfBacklog * baseline.size);
      this.nextTrialAt = this.seen + Math.min(most, Math.max(TRIAL_EVERY.least, this.seen / 2));
    }
    this.pending = { askedMs: nowMs, situation };
    this.lastReviewMs = nowMs;
    round.request({
      grid: gridOf(round),
      baselineJobs: baseline.jobsToReview(nowMs),
      trial,
    } satisfies Request);
  }

  onAnswer(result: Json): void {
    if (!this.pending) return;
    const { times, costs } = result as Answer;
    this.baseline.onReview(times, this.pending.askedMs);
    if (costs) this.parts.learner?.learn(this.pending.situation, costs);
    this.pending = undefined;
  }
}

/** The grid for a replay, which needs only sizes, speeds and prices. */
function gridOf({ pools }: View): Json {
  return {
    sites: pools.map(({ label, price, speed, size: { cpus, memoryBytes, gpus } }, index) => ({
      name: `${index} ${label}`,
      price,
      pools: [{ name: label, speed, cpus, gpus, ...(memoryBytes < Infinity && { memoryBytes }) }],
    })),
  };
}
