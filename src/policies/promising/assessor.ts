import { jobsNamed } from '../../engine/forecast/estimate.ts';
import {
  movedTo,
  ranMs,
  type ExpectedRun,
  type Predictor,
} from '../../engine/forecast/expected-run.ts';
import type { Job, Pool, View } from '../../engine/policy.ts';
import { leastBy } from '../../methods/least.ts';
import { fitsWithin } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { keyOf, type Evidence } from './evidence.ts';
import type { Odds, Outlook } from './odds.ts';
import type { Proposal } from './proposal.ts';
import type { UnreservedJobs } from './unreserved-jobs.ts';
import { WorkAhead } from './work-ahead.ts';

/** Below these odds for the run alone, the cautious estimate would change little, and is not made. */
const HOPELESS = 0.5;
/** The most dependencies whose own risks are counted. */
const MOST_AWAITED = 64;

export interface Assessment {
  /** Of the job that should finish last. */
  readonly outlook: Outlook;
  /** That all the jobs are on time. */
  readonly chance: number;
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
    const times = this.parts.evidence.runTimesOf(job);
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
    if (cautiousMs <= nowMs) cautiousMs = unblockedMs(job, expected.pool, view);
    const outlook = { job, nowMs, times, tasks, expected, cautiousMs };
    const firstMs = expectedRuns.reduce((first, { startMs }) => Math.min(first, startMs), Infinity);
    // An array's tasks are short or long together, so each of its turns must fit its share of the time.
    const turns = (expected.finishMs - firstMs) / (expected.finishMs - expected.startMs);
    const ofTurns =
      turns > 1
        ? times.chanceWithin(((job.deadlineMs - firstMs) / turns) * expected.pool.speed)
        : 1;
    const own = Math.min(this.parts.odds.chanceOf(outlook), ofTurns);
    return { outlook, chance: own * this.chanceOfAwaited(outlook, view, drafts) };
  }

  /** The chance that no program that the job waits for takes so much longer than expected as to use up its slack. */
  private chanceOfAwaited({ job, expected }: Outlook, view: View, drafts: readonly Job[]): number {
    if (job.after.length === 0) return 1;
    const slackMs = Math.max(0, job.deadlineMs - expected.finishMs);
    const byProgram = new Map<string, number>();
    const ids = new Set(job.after);
    let seen = 0;
    for (const id of ids) {
      if (++seen > MOST_AWAITED) break;
      const tasks = jobsNamed(id, view, drafts);
      const awaited = tasks.at(-1);
      if (!awaited) continue;
      for (const other of awaited.after) ids.add(other);
      const cpus = totalOf(awaited.pools, ({ capacity }) => capacity.cpus);
      const turns = Math.max(1, Math.ceil((tasks.length * awaited.cpus) / cpus));
      const times = this.parts.evidence.runTimesOf(awaited);
      const soFarMs = awaited.run ? ranMs(awaited.run, view.nowMs) : 0;
      const withinMs = times.expectedAfterMs(soFarMs) + slackMs / turns;
      const chance = times.chanceWithin(withinMs);
      byProgram.set(keyOf(awaited), Math.min(chance, byProgram.get(keyOf(awaited)) ?? 1));
    }
    return [...byProgram.values()].reduce((all, chance) => all * chance, 1);
  }
}

/** When a job that has room now may start. Reservations keep it out if it could run into them, unless they can be moved. */
function unblockedMs(job: Job, pool: Pool, view: View): number {
  const isClear = view.reservations.size === 0 && fitsWithin(job, pool.free);
  if (isClear || pool.site.foreignQueue) return view.nowMs;
  return view.firmTimeline(pool).earlyStart(job, view.firmMs(job, pool), view.nowMs);
}
