import type { SkipCounts, WorkloadJob } from '../model/workload.ts';

/** Collects a log's rows, and counts those that cannot be replayed. Every format shares these rules. */
export class WorkloadBuilder {
  readonly jobs: WorkloadJob[] = [];
  private readonly counts: Record<string, number> = {};

  get skipped(): SkipCounts {
    return this.counts;
  }

  /** Returns whether the row was kept. */
  add(job: WorkloadJob): boolean {
    const reason = whyUnusable(job);
    if (reason) this.skip(reason);
    else this.jobs.push(job);
    return !reason;
  }

  skip(reason: string): void {
    this.counts[reason] = (this.counts[reason] ?? 0) + 1;
  }
}

/** Makes times relative to `zeroMs`, for a log of dates. It changes the jobs in place, as there may be millions. */
export function countFrom(zeroMs: number, jobs: { submitMs: number; deadlineMs?: number }[]): void {
  for (const job of jobs) {
    job.submitMs -= zeroMs;
    if (job.deadlineMs !== undefined) job.deadlineMs -= zeroMs;
  }
}

function whyUnusable({ submitMs, runtimeMs, cpus }: WorkloadJob): string | undefined {
  if (submitMs < 0) return 'negative submit time';
  if (runtimeMs <= 0) return 'no positive run time';
  if (cpus <= 0) return 'no CPUs';
  return undefined;
}
