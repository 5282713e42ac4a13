import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Job, Pool, View } from '../../engine/policy.ts';
import { totalOf } from '../../model/total.ts';
import { cpusTakenUp } from '../shared/pool-estimates.ts';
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
  /** The latest hold, since a round asks for it once for every job that it tries. */
  private latest: { readonly nowMs: number; readonly hold: Hold } | undefined;

  /** @param cautiousMs a run time that a job should very likely keep to. */
  constructor(readonly cautiousMs: Predictor) {}

  copyFrom(original: AssuredJobs, { jobs }: Copied): void {
    this.jobs.copyFrom(original.jobs, jobs);
  }

  /** Adds the job if it has such a promise. Call it again when a held job becomes ready. */
  add(job: Job): void {
    if (job.promise?.kind !== 'likely' || !isAssured(job)) return;
    this.jobs.add(job);
    this.latest = undefined;
  }

  onEnd(job: Job): void {
    this.jobs.delete(job);
    this.latest = undefined;
  }

  holdAt(view: View): Hold | undefined {
    if (this.jobs.size === 0) return undefined;
    const { latest } = this;
    if (latest?.nowMs === view.nowMs && isWaiting(latest.hold.job, view)) return latest.hold;
    const hold = this.findHold(view);
    this.latest = hold && { nowMs: view.nowMs, hold };
    return hold;
  }

  private findHold(view: View): Hold | undefined {
    const waiting = this.front(view);
    const [job] = waiting;
    if (!job) return undefined;
    const scale = waiting.length < MOST_READ ? 1 : this.jobs.size / MOST_READ;
    let [aheadMs, fromMs, untilMs] = [0, Infinity, -Infinity];
    for (const each of waiting) {
      const runMs = this.cautiousMs(each);
      fromMs = Math.min(fromMs, each.deadlineMs - runMs - aheadMs);
      untilMs = Math.max(untilMs, each.deadlineMs);
      const cpus = totalOf(each.pools, (pool) => usableCpus(each, pool));
      aheadMs += (scale * runMs * cpusTakenUp(each)) / Math.max(1, cpus);
    }
    const only = waiting.length === 1 ? shadowOf(view, job)?.pool : undefined;
    return { job, pools: only ? [only] : job.pools, fromMs, untilMs };
  }

  /** The first jobs that still wait for room and could be on time. The others that it passes are removed. */
  front(view: View): Job[] {
    const waiting: Job[] = [];
    for (const job of this.jobs) {
      if (!isWaiting(job, view)) this.jobs.delete(job);
      else if (waiting.push(job) === MOST_READ) break;
    }
    return waiting;
  }
}

/** How many of the pool's CPUs such jobs can have at once. */
function usableCpus(job: Job, pool: Pool): number {
  let { cpus } = pool.capacity;
  for (const { quota, amount } of pool.drawsOf(job))
    cpus = Math.min(cpus, Math.floor(quota.most / amount) * cpusTakenUp(job));
  return cpus;
}

function isWaiting(job: Job, { nowMs }: View): boolean {
  // The engine may withhold a promise after the job was added.
  return job.phase === 'queued' && !job.reservation && job.deadlineMs > nowMs && isAssured(job);
}
