import type { Grid } from '../../model/grid.ts';
import type { Replay } from '../definition.ts';
import { backfilling } from '../shared/backfill.ts';
import type { PastJob, SeenJob } from './history.ts';

/** Above any real priority, so that a job that was running in the simulated schedule restarts at once. */
const ALREADY_RUNNING = 101;

/** The most jobs that a review replays, oldest first. Later ones would have been waiting behind them. */
const MOST_REPLAYED = 5000;

/** The share of a foreseen wait that counts. It rests on guessed run times, which are often far too long. */
const TRUST_IN_FORESEEN = 0.5;
/** The weight of each job in `crowding`. */
const CROWDING_RECENCY = 1 / 2000;

/** When each job starts and finishes under EASY, in the order given; null if it fits no pool. */
export type BaselineRun = readonly (readonly [startMs: number, finishMs: number] | null)[];

export function runBaseline(jobs: readonly PastJob[], grid: Grid, replay: Replay): BaselineRun {
  const numbered = jobs.map((job, index) => Object.assign({}, job, { id: String(index) }));
  const results = new Map(
    replay(numbered, grid, backfilling()).map((result) => [result.id, result]),
  );
  return numbered.map(({ id }) => {
    const { startMs, finishMs } = results.get(id) ?? {};
    return startMs === undefined || finishMs === undefined ? null : [startMs, finishMs];
  });
}

interface BaselineJob {
  readonly seenJob: SeenJob;
  /** When it started in the simulated schedule, if it has. */
  startMs: number | undefined;
}

/**
 * The longest wait that EASY would have given, found by simulating it on the same jobs. Each review continues
 * the simulation from the last one, so only jobs that are unfinished in it are replayed.
 */
export class EasyBaseline {
  /** The longest wait so far in the simulation. */
  longestMs = 0;
  /** As `RecentLoad.crowding`. */
  crowding = 0;
  /** The longest wait that the last review predicts for jobs that are still waiting. Each review replaces it. */
  private foreseenMs = 0;
  private jobs: BaselineJob[] = [];
  private reviewedMs = -Infinity;
  private reviewed = 0;
  /** How many jobs there were when the last review was asked for, replayed or not. */
  private underReview = 0;

  get valueMs(): number {
    return Math.max(this.longestMs, TRUST_IN_FORESEEN * this.foreseenMs);
  }

  get unreviewed(): number {
    return this.jobs.length - this.reviewed;
  }

  get size(): number {
    return this.jobs.length;
  }

  copyFrom(original: EasyBaseline, copyOf: (seenJob: SeenJob) => SeenJob): void {
    Object.assign(this, original);
    this.jobs = original.jobs.map(({ seenJob, startMs }) => ({
      seenJob: copyOf(seenJob),
      startMs,
    }));
  }

  add(seenJob: SeenJob): void {
    this.jobs.push({ seenJob, startMs: undefined });
  }

  /** The jobs to replay: those that were unfinished in the simulation at the last review, and all that came since. */
  jobsToReview(nowMs: number): PastJob[] {
    this.jobs = this.jobs.filter(({ seenJob }) => !seenJob.neverRan);
    this.underReview = this.jobs.length;
    const { reviewedMs } = this;
    return this.jobs.slice(0, MOST_REPLAYED).map(({ seenJob, startMs }) => {
      const job = seenJob.asPast(nowMs);
      const submitMs = Math.max(job.submitMs, reviewedMs);
      if (startMs === undefined) return { ...job, submitMs };
      const left = (ms: number) => Math.max(1, ms - (reviewedMs - startMs));
      return {
        ...job,
        submitMs,
        runtimeMs: left(job.runtimeMs),
        limitMs: left(job.limitMs),
        priority: ALREADY_RUNNING,
      };
    });
  }

  /** @param askedMs when `jobsToReview` was called. */
  onReview(times: BaselineRun, askedMs: number): void {
    this.foreseenMs = 0;
    // Predicted waits are scaled up for the jobs that were not replayed.
    const stretch = this.underReview / times.length;
    const carried = this.jobs.slice(0, times.length).filter((entry, index) => {
      const [startMs, finishMs] = times[index] ?? [];
      if (startMs === undefined || finishMs === undefined) return false;
      if (entry.startMs === undefined) {
        const { submitMs, estimateMs } = entry.seenJob.job;
        this.longestMs = Math.max(this.longestMs, Math.min(startMs, askedMs) - submitMs);
        const aheadMs = Math.max(0, startMs - askedMs);
        this.foreseenMs = Math.max(this.foreseenMs, startMs - submitMs + (stretch - 1) * aheadMs);
        if (startMs <= askedMs) {
          entry.startMs = startMs;
          this.crowding +=
            CROWDING_RECENCY * (Number(startMs - submitMs > estimateMs) - this.crowding);
        }
      }
      return finishMs > askedMs;
    });
    this.jobs = carried.concat(this.jobs.slice(times.length));
    this.reviewed = carried.length + this.underReview - times.length;
    this.reviewedMs = askedMs;
  }
}
