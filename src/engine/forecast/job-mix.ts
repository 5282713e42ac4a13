import type { Quota } from '../../model/conditions.ts';
import { tallyOf, type Resources, type Tally } from '../../model/resources.ts';
import type { Job, Pool } from '../policy.ts';

interface QuotaRoom {
  readonly leftOf: (quota: Quota, pool: Pool) => number;
  /** By id. */
  readonly taken: Map<string, number>;
}

/** The sizes and run times of a sample of jobs, from which a pool's throughput for such jobs is estimated. */
export class JobMix {
  private jobs = 0;
  private least: Tally | undefined;
  private runMs = 0;
  /** Each resource, times the time for which it is held. */
  private readonly held: Tally = { cpus: 0, memoryBytes: 0, gpus: 0 };
  /** For each width, the run time of the jobs that are at least so wide. */
  private readonly widths: { readonly cpus: number; runMs: number }[] = [];

  /** For each request that the nodes limit, the run time of its jobs over the number that can run at once. */
  private readonly turnsMs = new Map<unknown, number>();

  /** By quota, the least that a job takes of it, and what they all take times their run times. */
  private readonly draws = new Map<string, { quota: Quota; least: number; held: number }>();

  constructor(pool: Pool, jobs: readonly Job[], runsMs: readonly number[]) {
    jobs.forEach((job, at) => this.add(job, pool, runsMs[at]!));
  }

  private add(job: Job, pool: Pool, runMs: number): void {
    const own = pool.heldBy(job);
    const { cpus, memoryBytes, gpus } = own;
    const atOnce = pool.mostAtOnce(job);
    if (atOnce < Infinity)
      this.turnsMs.set(job.request, (this.turnsMs.get(job.request) ?? 0) + runMs / atOnce);
    for (const { quota, amount } of pool.drawsOf(job)) {
      const { least = amount, held = 0 } = this.draws.get(quota.id) ?? {};
      this.draws.set(quota.id, {
        quota,
        least: Math.min(least, amount),
        held: held + amount * runMs,
      });
    }
    const { held, widths } = this;
    const least = (this.least ??= tallyOf(own));
    this.jobs++;
    this.runMs += runMs;
    held.cpus += cpus * runMs;
    held.memoryBytes += memoryBytes * runMs;
    held.gpus += gpus * runMs;
    least.cpus = Math.min(least.cpus, cpus);
    least.memoryBytes = Math.min(least.memoryBytes, memoryBytes);
    least.gpus = Math.min(least.gpus, gpus);
    if (!widths.some((width) => width.cpus === cpus)) {
      const widerMs = widths.flatMap((width) => (width.cpus > cpus ? width.runMs : []));
      widths.push({ cpus, runMs: Math.max(0, ...widerMs) });
    }
    for (const width of widths) if (width.cpus <= cpus) width.runMs += runMs;
  }

  /** @param quotas what is left of each, and what the same jobs take of it in other pools, to which this one adds. */
  jobsPerMs(pool: Pool, free: Resources, quotas?: QuotaRoom): number {
    const { least, held, runMs, jobs } = this;
    if (!least) return 0;
    let atOnce = Math.min(
      concurrentJobs(free.cpus, least.cpus, held.cpus / runMs),
      concurrentJobs(free.memoryBytes, least.memoryBytes, held.memoryBytes / runMs),
      concurrentJobs(free.gpus, least.gpus, held.gpus / runMs),
    );
    // Wide jobs limit the rate too: only a whole number of them fit at once.
    for (const width of this.widths)
      atOnce = Math.min(atOnce, (Math.floor(free.cpus / width.cpus) * runMs) / width.runMs);
    for (const turnsMs of this.turnsMs.values()) atOnce = Math.min(atOnce, runMs / turnsMs);
    if (quotas && atOnce > 0) atOnce = this.takeQuotas(pool, atOnce, quotas);
    return Math.max(0, atOnce) / (pool.overheadMs + runMs / jobs / pool.speed);
  }

  /** How many of so many jobs at once the quotas allow. */
  private takeQuotas(pool: Pool, atOnce: number, { leftOf, taken }: QuotaRoom): number {
    for (const [id, { quota, least, held }] of this.draws) {
      const left = Math.max(0, leftOf(quota, pool) - (taken.get(id) ?? 0));
      atOnce = Math.min(atOnce, concurrentJobs(left, least, held / this.runMs));
    }
    for (const [id, { held }] of this.draws)
      taken.set(id, (taken.get(id) ?? 0) + (atOnce * held) / this.runMs);
    return atOnce;
  }
}

/** How many jobs of mean size fit in one resource. A remainder too small for the smallest job is wasted. */
function concurrentJobs(free: number, least: number, mean: number): number {
  if (mean === 0) return Infinity;
  return (least === 0 ? free : Math.floor(free / least) * least) / mean;
}
