import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import { handoverOf, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import type { Ending, Job } from '../../engine/policy.ts';
import { logOddsOf } from '../../methods/log-odds.ts';
import { clamp } from '../../model/clamp.ts';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';
import { LearntChance, type SavedChance } from './learnt-chance.ts';
import { endMsOf } from './promise-bar.ts';
import type { RunTimes } from './run-times.ts';

/** At first the odds of a run time are those of the evidence. */
export const FIRST_RUN_WEIGHTS = [0, 1, 0, 0];
/** All programs share those weights, so the miss of one must move them only a little. */
const FIRST_RUN_EVIDENCE = [25, 400, 150, 1];
/** At first a start in time has 97% if even the cautious estimate is just in time, and 99% with three times the room. */
export const FIRST_START_WEIGHTS = [-0.5, 0.5, 0.5, 4, 0, 0, 0, 0];

const MOST_CHANCE = 0.999;
const RECENCY = 0.1;
/** The run times at which the chance of a start in time is taken, as shares of the time that is left. */
const STEPS = [1 / 64, 1 / 16, 1 / 4, 1 / 2, 3 / 4, 7 / 8, 31 / 32];
/** The most tracked jobs that one round resolves for having passed their deadlines. */
const MOST_RESOLVED = 5000;

/** All that a job's odds are worked out from. */
export interface Outlook {
  readonly job: Job;
  readonly nowMs: number;
  readonly times: RunTimes;
  /** How many like jobs end about when this one does, itself included. */
  readonly tasks: number;
  readonly expected: ExpectedRun;
  /** When it would get its CPUs if the jobs ahead of it took long. */
  readonly cautiousMs: number;
  /** The chance that those jobs delay it by no more than this, if they are few enough to be judged by their own runs. */
  readonly chanceAhead?: (slackMs: number) => number;
}

interface Tracked {
  readonly outlook: Outlook;
  readonly records: Records;
}

/** Moving averages of how much better than their odds starts have gone lately: of everyone, and of one user. */
interface Records {
  readonly starts: number;
  readonly userStarts: number;
}

export type SavedOdds = { run: SavedChance; start: SavedChance };

/**
 * The chance that a job with no reservation meets its deadline: over the distribution of its run time, the
 * chance that it starts early enough. Both parts are checked against every such job, promised or not.
 */
export class Odds {
  private readonly runModel = new LearntChance(FIRST_RUN_WEIGHTS, FIRST_RUN_EVIDENCE);
  private readonly startModel = new LearntChance(FIRST_START_WEIGHTS);
  private recentStarts = 0;
  private readonly recentStartsByUser = new Map<string, number>();
  private readonly tracked = new Map<Job, Tracked>();
  private readonly byDeadline = new OrderedSet<Job>();

  chanceOf(outlook: Outlook): number {
    const { job, expected, cautiousMs } = outlook;
    const { pool } = expected;
    const handover = handoverOf(expected);
    const records = this.recordsFor(job);
    const lastMs = lastEndMs(outlook);
    const longestMs = Math.min(lastMs - outlook.nowMs, allowedMs(outlook));
    const inner = [
      ...STEPS.map((share) => share * longestMs),
      lastMs - handover.atMs,
      lastMs - cautiousMs,
    ];
    const waits = cautiousMs > outlook.nowMs || pool.site.foreignQueue;
    const steps = waits ? inner.filter((ms) => ms > 0 && ms < longestMs).sort((a, b) => a - b) : [];
    let [chance, shorter] = [0, 0];
    for (const runMs of [...steps, longestMs]) {
      const within = Math.max(shorter, this.chanceOfRun(outlook, runMs));
      const inQueue = pool.site.foreignQueue
        ? pool.chanceWithin(job, lastMs - runMs - handover.atMs, handover)
        : 1;
      chance += (within - shorter) * this.chanceOfStart(outlook, records, lastMs - runMs) * inQueue;
      shorter = within;
    }
    return Math.min(MOST_CHANCE, chance);
  }

  /** Follows a job until its outcome is known. */
  track(outlook: Outlook): void {
    const { job } = outlook;
    this.tracked.set(job, { outlook, records: this.recordsFor(job) });
    this.byDeadline.add(job, job.deadlineMs);
  }

  /** Learns from a job that completed. One that failed or was cancelled teaches nothing. */
  onEnd(ending: Ending, nowMs: number): void {
    const { job, outcome, ranMs, run } = ending;
    const tracked = this.tracked.get(job);
    if (!tracked) return;
    this.tracked.delete(job);
    const isOverdue = !this.byDeadline.has(job);
    this.byDeadline.delete(job);
    if (outcome !== 'completed' || !run || isOverdue) return;
    const runMs = (ranMs * run.pool.speed) / tracked.outlook.expected.pool.speed;
    this.learnRun(tracked.outlook, runMs);
    this.learnStart(tracked, runMs, endMsOf(ending, nowMs) <= job.deadlineMs);
  }

  /** Learns from jobs once their deadlines pass. Waiting for them to end would make the odds optimistic under load. */
  resolveOverdue(nowMs: number): void {
    for (let resolved = 0; resolved < MOST_RESOLVED; resolved++) {
      const job = this.byDeadline.first;
      if (!job || job.deadlineMs >= nowMs) return;
      this.byDeadline.delete(job);
      const tracked = this.tracked.get(job)!;
      const { times, expected } = tracked.outlook;
      const ranMs = job.run ? nowMs - job.run.pool.beginMs(job.run) : 0;
      if (ranMs > availableMs(tracked.outlook)) this.learnRun(tracked.outlook, ranMs);
      const neededMs = times.expectedAfterMs(ranMs * expected.pool.speed) / expected.pool.speed;
      this.learnStart(tracked, Math.max(ranMs, neededMs), false);
    }
  }

  copyFrom(original: Odds): void {
    this.restore(original.save());
    this.recentStarts = original.recentStarts;
    for (const [user, record] of original.recentStartsByUser)
      this.recentStartsByUser.set(user, record);
  }

  save(): SavedOdds {
    return { run: this.runModel.save(), start: this.startModel.save() };
  }

  restore({ run, start }: SavedOdds): void {
    this.runModel.restore(run);
    this.startModel.restore(start);
  }

  private recordsFor({ user }: Job): Records {
    return { starts: this.recentStarts, userStarts: this.recentStartsByUser.get(user) ?? 0 };
  }

  /** What other jobs have taught can lower high odds, but never raise them: only a job's own evidence does that. */
  private chanceOfRun(outlook: Outlook, runMs: number): number {
    const shown = shownChance(outlook, runMs);
    if (shown === 0 || shown === 1) return shown;
    return Math.min(Math.max(0.5, shown), this.runModel.of(runFeatures(outlook, shown)));
  }

  private chanceOfStart(outlook: Outlook, records: Records, byMs: number): number {
    if (outlook.cautiousMs <= outlook.nowMs) return 1;
    const { expected, cautiousMs, chanceAhead } = outlook;
    const learnt = this.startModel.of(startFeatures(outlook, records, byMs));
    const slackMs = byMs - (expected.startMs - expected.waitMs);
    if (!chanceAhead || slackMs <= 0 || byMs >= cautiousMs) return learnt;
    // The cautious estimate jumps to a job's limit when its runs are few, but they still say something.
    const ifInTime = startFeatures({ ...outlook, cautiousMs: byMs }, records, byMs);
    return Math.max(learnt, chanceAhead(slackMs) * this.startModel.of(ifInTime));
  }

  private learnRun(outlook: Outlook, runMs: number): void {
    const withinMs = availableMs(outlook);
    const shown = shownChance({ ...outlook, tasks: 1 }, withinMs);
    if (shown > 0 && shown < 1) this.runModel.learn(runFeatures(outlook, shown), runMs <= withinMs);
  }

  private learnStart({ outlook, records }: Tracked, runMs: number, wasInTime: boolean): void {
    const byMs = lastEndMs(outlook) - runMs;
    const { job, nowMs, cautiousMs, expected } = outlook;
    if (cautiousMs <= nowMs || byMs <= nowMs || expected.pool.site.foreignQueue) return;
    const surprise = this.startModel.learn(startFeatures(outlook, records, byMs), wasInTime);
    const blend = (before: number, weight: number) => before + weight * (surprise - before);
    this.recentStarts = blend(this.recentStarts, RECENCY);
    this.recentStartsByUser.set(job.user, blend(this.recordsFor(job).userStarts, 2 * RECENCY));
  }
}

/** When the job's CPUs must be free again, less the time that it holds them beyond its run. */
function lastEndMs({ job, expected: { pool } }: Outlook): number {
  return job.deadlineMs - pool.overheadMs - pool.transferMs(job);
}

/** The longest run that the job's limit and its budget allow, in its pool. */
function allowedMs({ job, expected: { pool } }: Outlook): number {
  return Math.min(job.limitMs / pool.speed, pool.affordableMs(job));
}

/** The longest run that would be in time from the earliest start. */
function availableMs(outlook: Outlook): number {
  return lastEndMs(outlook) - outlook.nowMs;
}

/** The chance of a run this short, by the evidence alone. */
function shownChance({ times, tasks, expected }: Outlook, runMs: number): number {
  return times.chanceWithin(Math.round(runMs * expected.pool.speed), tasks);
}

function runFeatures({ times }: Outlook, shown: number): number[] {
  const logOdds = clamp(logOddsOf(shown), -6, 6);
  return [1, logOdds, Math.max(0, logOdds - 2), Number(times.runs === 0)];
}

function startFeatures(outlook: Outlook, records: Records, byMs: number): number[] {
  const { job, nowMs, expected, cautiousMs } = outlook;
  const logRatio = (ms: number) =>
    clamp(Math.log(Math.max(1, byMs - nowMs) / Math.max(SECOND_MS, ms)), -4, 4);
  return [
    1,
    logRatio(expected.startMs - expected.waitMs - nowMs),
    logRatio(cautiousMs - nowMs),
    Number(byMs >= cautiousMs),
    Math.min(0, logRatio(HOUR_MS)) / 2,
    2 * Math.sqrt(expected.pool.shareOf(job)),
    4 * records.starts,
    4 * records.userStarts,
  ];
}
