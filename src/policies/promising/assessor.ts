import { movedTo, type ExpectedRun, type Predictor } from '../../engine/forecast/expected-run.ts';
import type { Job, Pool, View } from '../../engine/policy.ts';
import { leastBy } from '../../methods/least.ts';
import { awaitedBy, chanceAheadOf, chanceOfAwaited } from './delays.ts';
import type { Evidence } from './evidence.ts';
import type { Odds, Outlook } from './odds.ts';
import type { Proposal } from './proposal.ts';
import type { RunTimes } from './run-times.ts';
import type { UnreservedJobs } from './unreserved-jobs.ts';
import { WorkAhead } from './work-ahead.ts';

/** Below these odds for the run alone, the cautious estimate would change little, and is not made. */
const HOPELESS = 0.5;

/** The job's own run time, the jobs that it depends on, or its wait for CPUs. */
export type Doubt = 'run' | 'awaited' | 'ahead';

export interface Assessment {
  /** Of the job that should finish last. */
  readonly outlook: Outlook;
  /** That all the jobs are on time. */
  readonly chance: number;
  /** What lowers that chance most. */
  readonly doubt: Doubt;
}

interface Parts {
  readonly evidence: Evidence;
  readonly odds: Odds;
  readonly unreserved: UnreservedJobs;
  readonly predictMs: Predictor;
}

/** Works out the odds of a submission that has no reservations, from two quick estimates of the work ahead of it. */
export class Assessor {
  readonly ahead: WorkAhead;
  private readonly cautiouslyAhead: WorkAhead;

  constructor(private readonly parts: Parts) {
    const { evidence, unreserved, predictMs } = parts;
    this.ahead = new WorkAhead(unreserved, predictMs);
    this.cautiouslyAhead = new WorkAhead(unreserved, (job, ranMs = 0) => {
      const boundMs = evidence.runTimesOf(job).cautiousMs;
      return ranMs < boundMs ? boundMs : Math.min(job.limitMs, Math.max(job.estimateMs, 2 * ranMs));
    });
  }

  onChange(cause: 'end' | 'capacity'): void {
    this.ahead.onChange(cause);
    this.cautiouslyAhead.onChange(cause);
  }

  onAdmitted(jobs: readonly Job[], view: View): void {
    this.ahead.onAdmitted(jobs, view);
    this.cautiouslyAhead.onAdmitted(jobs, view);
  }

  /**
   * Estimates these jobs behind the other jobs with deadlines. With a proposal, none starts later than its
   * reservation.
   */
  expectedRunsOf(
    jobs: readonly Job[],
    view: View,
    drafts: readonly Job[] = [],
    proposal?: Proposal,
  ): (ExpectedRun | undefined)[] {
    const estimate = this.ahead.estimate(view, jobs, drafts, !proposal);
    return jobs.map((job) => {
      const slot = proposal?.slotOf(job);
      const expected = estimate.add(job, slot && [slot.pool]);
      if (!slot || !expected || expected.startMs <= slot.startMs) return expected;
      return movedTo(expected, slot.startMs);
    });
  }

  /** Undefined if a job has no pool that is up. */
  assess(
    jobs: readonly Job[],
    expectedRuns: readonly (ExpectedRun | undefined)[],
    view: View,
    drafts: readonly Job[] = [],
  ): Assessment | undefined {
    if (!expectedRuns.every((expected) => expected !== undefined)) return undefined;
    const { nowMs } = view;
    const last = leastBy(expectedRuns.keys(), (index) => [-expectedRuns[index]!.finishMs, -index])!;
    const [job, expected] = [jobs[last]!, expectedRuns[last]!];
    const { evidence, odds } = this.parts;
    const times = evidence.runTimesOf(job);
    const tasks = expectedRuns.filter(({ finishMs }) => finishMs > expected.startMs).length;
    const handedMs = expected.startMs - expected.waitMs;
    const isHopeless =
      times.chanceWithin((job.deadlineMs - nowMs) * expected.pool.speed) < HOPELESS;
    let cautiousMs = handedMs;
    if (handedMs > nowMs && !isHopeless) {
      const estimate = this.cautiouslyAhead.estimate(view, jobs, drafts, true);
      const cautious = jobs.map((each, at) => estimate.add(each, [expectedRuns[at]!.pool]))[last];
      cautiousMs = cautious ? Math.max(handedMs, cautious.startMs - cautious.waitMs) : Infinity;
    }
    const awaited = awaitedBy(job, view, drafts);
    const chanceAhead =
      cautiousMs > handedMs
        ? chanceAheadOf(this.jobsAhead(view), [jobs, ...awaited], expected, evidence, nowMs)
        : undefined;
    if (cautiousMs <= nowMs) cautiousMs = unblockedMs(job, expected.pool, view);
    const outlook = { job, nowMs, times, tasks, expected, cautiousMs, chanceAhead };
    const firstMs = expectedRuns.reduce((first, { startMs }) => Math.min(first, startMs), Infinity);
    // An array's tasks may be short or long together, so its mean turn must fit its share of the time.
    const turns = (expected.finishMs - firstMs) / (expected.finishMs - expected.startMs);
    const meanTimes = turns > 1 ? times.meanOf(jobs.length) : times;
    const ofTurnsFrom = (fromMs: number) =>
      meanTimes.chanceWithin(((job.deadlineMs - fromMs) / turns) * expected.pool.speed);
    const ofOthers = this.chanceOfOtherCommands(jobs, expectedRuns, job);
    const own = Math.min(odds.chanceOf(outlook), turns > 1 ? ofTurnsFrom(firstMs) : 1, ofOthers(0));
    const slackMs = Math.max(0, job.deadlineMs - expected.finishMs);
    const ofAwaited = chanceOfAwaited(awaited, slackMs, evidence, nowMs);
    const chance = own * ofAwaited;
    const waits = firstMs > nowMs || (jobs.length === 1 && cautiousMs > nowMs);
    const withNoWait = waits ? Math.min(ofTurnsFrom(nowMs), ofOthers(firstMs - nowMs)) : chance;
    // The odds are about the product of two parts, and the lower one is the cause.
    if (withNoWait ** 2 <= chance) return { outlook, chance, doubt: 'run' };
    const isHeld = awaited.length > 0 && (ofAwaited <= own || expected.pool.fitsNow(job));
    return { outlook, chance, doubt: isHeld ? 'awaited' : 'ahead' };
  }

  /**
   * Tasks with arguments of their own may have other evidence than the last. Gives the least of their chances, were
   * they to start so much sooner than expected.
   */
  private chanceOfOtherCommands(
    jobs: readonly Job[],
    expectedRuns: readonly ExpectedRun[],
    last: Job,
  ): (soonerMs: number) => number {
    const leastRoomMs = new Map<RunTimes, number>();
    for (const [index, job] of jobs.entries()) {
      if (job.work?.variant === last.work?.variant) continue;
      const times = this.parts.evidence.runTimesOf(job);
      const { startMs, pool } = expectedRuns[index]!;
      const roomMs = (job.deadlineMs - startMs) * pool.speed;
      leastRoomMs.set(times, Math.min(roomMs, leastRoomMs.get(times) ?? Infinity));
    }
    return (soonerMs) =>
      [...leastRoomMs].reduce(
        (least, [times, roomMs]) => Math.min(least, times.chanceWithin(roomMs + soonerMs)),
        1,
      );
  }

  /** The jobs that `WorkAhead` counts. */
  private *jobsAhead(view: View): Iterable<Job> {
    for (const { running, assigned } of view.pools) {
      for (const { job } of running) yield job;
      yield* assigned;
    }
    for (const { job } of view.reservations) yield job;
    yield* this.parts.unreserved.ready;
  }
}

/** When a job that has room now may start. Reservations keep it out if it could run into them, unless they can be moved. */
function unblockedMs(job: Job, pool: Pool, view: View): number {
  const isClear = view.reservations.size === 0 && pool.fitsNow(job);
  if (isClear || pool.site.foreignQueue) return view.nowMs;
  return view.firmTimeline(pool).earlyStart(job, view.firmMs(job, pool), view.nowMs);
}
