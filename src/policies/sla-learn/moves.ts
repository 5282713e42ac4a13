import { TOP_PRIORITY } from '../../model/job.ts';
import type { Job, Pool, Round, Run, View } from '../../engine/policy.ts';
import { leastBy } from '../../methods/least.ts';
import { credit, fitsWithin, tallyOf } from '../../model/resources.ts';
import { assignAndRun } from '../shared/assigning.ts';
import { runPoolQueue } from '../shared/backfill.ts';
import { completionMs, poolsUp } from '../shared/pool-estimates.ts';
import { isTight } from './inception.ts';
import { HIGH_PRIORITY } from './situations.ts';

/** Ahead of every job that was ranked by its priority. */
export const FIRST_RANK = -Number.MAX_SAFE_INTEGER;

/** The pools at the site where the job was submitted. With none there, every pool is as near as another. */
export function poolsNearby(job: Job): readonly Pool[] {
  const pools = poolsUp(job);
  const home = pools.filter((pool) => pool.site.name === job.origin);
  return home.length > 0 ? home : pools;
}

/**
 * The action for situation 1: restarts a recently started job with slack at another site, to make room for an
 * urgent one.
 */
export class Moves {
  private readonly moved = new WeakSet<Job>();
  /** Jobs that are being stopped, and where they go next. */
  private readonly underWay = new Map<Job, { to: Pool; makesWayFor: Job }>();

  constructor(private readonly youngShare: number) {}

  /** Stops a job for this one's sake, if that is needed and would help. Returns the stopped run. */
  makeRoom(job: Job, round: Round): Run | undefined {
    if (!needsRoom(job, round)) return undefined;
    const youngestFirst = poolsNearby(job)
      .filter((pool) => round.nowMs + pool.expectedMs(job) <= job.dueMs)
      .flatMap((pool) => [...pool.running])
      .filter((run) => this.mayMove(run, job, round.nowMs))
      .sort((a, b) => b.startMs - a.startMs);
    for (const run of youngestFirst) {
      const to = wouldMakeRoom(run, job, round) && this.destinationFor(run, round);
      if (!to || round.stop(run.job)) continue;
      this.moved.add(run.job);
      this.underWay.set(run.job, { to, makesWayFor: job });
      return run;
    }
    return undefined;
  }

  /** Assigns stopped jobs to their new pools, once their sites have confirmed the stop. */
  finish(round: Round): void {
    for (const [job, { to, makesWayFor }] of this.underWay) {
      if (job.phase === 'running') continue;
      this.underWay.delete(job);
      const reason =
        'situation 1 (tight deadlines, high priority): it was young and had slack, so it was moved here to make room for an urgent job';
      if (job.phase === 'queued') assignAndRun(round, job, { pool: to, rank: FIRST_RANK, reason });
      for (const pool of poolsNearby(makesWayFor)) runPoolQueue(round, pool);
    }
  }

  private mayMove({ job, pool, startMs }: Run, urgent: Job, nowMs: number): boolean {
    const isYoung = nowMs - startMs <= this.youngShare * pool.holdMs(job);
    return job.restartable && isYoung && job.priority <= urgent.priority && !this.moved.has(job);
  }

  /** A pool at another site where the job can begin again at once, and still meet its deadline and budget. */
  private destinationFor({ job, pool: from, startMs, price }: Run, view: View): Pool | undefined {
    const { nowMs } = view;
    const spent =
      (from.expectedCost(job, price) * (nowMs - startMs)) / Math.max(1, from.holdMs(job));
    const taken = new Set([...this.underWay.values()].map(({ to }) => to));
    const idle = job.pools.filter(
      (pool) =>
        pool.site !== from.site &&
        pool.assigned.size === 0 &&
        !taken.has(pool) &&
        pool.fitsNow(job) &&
        nowMs + pool.expectedMs(job) <= job.dueMs &&
        spent + pool.expectedCost(job) <= job.budget &&
        view.firmTimeline(pool).fits(job, nowMs, nowMs + view.firmMs(job, pool)),
    );
    return leastBy(idle, (pool) => [pool.expectedMs(job), pool.price]);
  }
}

/** Whether the job is urgent and would be late in every pool. A move loses work, so nothing less justifies one. */
function needsRoom(job: Job, { nowMs }: View): boolean {
  return (
    job.priority >= HIGH_PRIORITY * TOP_PRIORITY &&
    isTight(job, nowMs) &&
    job.promise?.kind !== 'firm' &&
    poolsUp(job).every((pool) => nowMs + completionMs(job, pool, nowMs) > job.dueMs)
  );
}

function wouldMakeRoom({ held: leaving, pool, firmEndMs }: Run, job: Job, view: View): boolean {
  const room = tallyOf(pool.free);
  credit(room, leaving);
  if (!fitsWithin(pool.heldBy(job), room)) return false;
  const timeline = view.firmTimeline(pool);
  timeline.release(leaving, view.nowMs, firmEndMs);
  return timeline.fits(job, view.nowMs, view.nowMs + view.firmMs(job, pool));
}
