import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Job, Pool, View } from '../../engine/policy.ts';
import { totalOf } from '../../model/total.ts';
import { shadowOf } from '../shared/backfill.ts';

const ASSURED_FROM = 0.95;
/** How many of the jobs are read. The rest are taken to be like them. */
const MOST_READ = 100;

/** Room that newer jobs must leave for the assured ones. */
export interface Hold {
  /** The next assured job. */
  readonly job: Job;
  readonly pools: readonly Pool[];
  /** The last moment at which the assured jobs can begin to start, if they take long. */
  readonly fromMs: number;
  readonly untilMs: number;
}

/** Whether the job was promised at such odds that no newer job may put it at risk. */
export function isAssured({ promise }: Job): boolean {
  return promise !== undefined && promise.probability >= ASSURED_FROM;
}

/**
 * The waiting jobs that have likely promises at high odds. A reservation cannot protect them, because the
 * limits of the jobs ahead would put it after their deadlines.
 */
export class AssuredJobs {
  private readonly jobs = new OrderedSet<Job>();

  /** @param cautiousMs a run time that a job should very likely keep to. */
  constructor(readonly cautiousMs: Predictor) {}

  copyFrom(original: AssuredJobs, { jobs }: Copied): void {
    this.jobs.copyFrom(original.jobs, jobs);
  }

  /** Adds the job if it has such a promise. Call it again when a held job becomes ready. */
  add(job: Job): void {
    if (job.promise?.kind === 'likely' && isAssured(job)) this.jobs.add(job);
  }

  delete(job: Job): void {
    this.jobs.delete(job);
  }

  holdAt(view: View): Hold | undefined {
    if (this.jobs.size === 0) return undefined;
    const waiting = this.front(view);
    const [job] = waiting;
    if (!job) return undefined;
    const scale = waiting.length < MOST_READ ? 1 : this.jobs.size / MOST_READ;
    let [aheadMs, fromMs, untilMs] = [0, Infinity, -Infinity];
    for (const each of waiting) {
      const runMs = this.cautiousMs(each);
      fromMs = Math.min(fromMs, each.deadlineMs - runMs - aheadMs);
      untilMs = Math.max(untilMs, each.deadlineMs);
      aheadMs +=
        (scale * runMs * each.cpus) /
        Math.max(
          1,
          totalOf(each.pools, ({ capacity }) => capacity.cpus),
        );
    }
    const only = waiting.length === 1 ? shadowOf(view, job)?.pool : undefined;
    return { job, pools: only ? [only] : job.pools, fromMs, untilMs };
  }

  /** The first jobs that still wait for room and could be on time. The others that it passes are removed. */
  private front({ nowMs }: View): Job[] {
    const waiting: Job[] = [];
    for (const job of this.jobs) {
      if (job.phase !== 'queued' || job.reservation || job.deadlineMs <= nowMs)
        this.jobs.delete(job);
      else if (waiting.push(job) === MOST_READ) break;
    }
    return waiting;
  }
}
