import { JobMap } from '../../engine/containers/job-map.ts';
import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Job } from '../../engine/policy.ts';
import type { Strategy } from './strategy.ts';

/** The most jobs that are sorted again for a new strategy. More would delay the round, so they keep their order. */
const MOST_SORTED = 20_000;

interface JobSize {
  readonly predictedMs: number;
  /** The CPU time of the user's unfinished jobs that came before this one. */
  readonly aheadMs: number;
  key: number;
}

/**
 * The queue's order: by priority, then smallest first. A share of the user's earlier unfinished work counts
 * towards a job's size, so one user's many jobs do not hold up another user's first.
 */
export class FairOrder {
  private readonly sizes = new JobMap<Job, JobSize>();
  private readonly workByUser = new Map<string, { jobs: number; cpuMs: number }>();

  constructor(
    private strategy: Strategy,
    private readonly fairness: number,
    private readonly predictMs: Predictor,
  ) {}

  readonly compare = (a: Job, b: Job): number =>
    b.priority - a.priority || this.sizeOf(a).key - this.sizeOf(b).key;

  copyFrom(original: FairOrder, { jobs }: Copied): void {
    this.strategy = original.strategy;
    this.sizes.copyFrom(original.sizes, jobs, (size) => ({ ...size }));
    for (const [user, work] of original.workByUser) this.workByUser.set(user, { ...work });
  }

  add(job: Job): void {
    const size = this.sizeOf(job);
    const { jobs = 0, cpuMs = 0 } = this.workByUser.get(job.user) ?? {};
    this.workByUser.set(job.user, { jobs: jobs + 1, cpuMs: cpuMs + size.predictedMs * job.cpus });
    this.sizes.set(job, size);
  }

  delete(job: Job): void {
    const work = this.workByUser.get(job.user)!;
    work.cpuMs -= this.sizeOf(job).predictedMs * job.cpus;
    if (--work.jobs === 0) this.workByUser.delete(job.user);
    this.sizes.delete(job);
  }

  /** Switches to a strategy's order, and returns whether that changed it. If so, sort the queue again at once. */
  adopt(strategy: Strategy): boolean {
    if (strategy.widthExponent === this.strategy.widthExponent) return false;
    if (this.sizes.size > MOST_SORTED) return false;
    this.strategy = strategy;
    for (const [job, size] of this.sizes)
      size.key = this.keyOf(job, size.predictedMs, size.aheadMs);
    return true;
  }

  /** The size recorded at the job's arrival, or the size that it would get now. */
  private sizeOf(job: Job): JobSize {
    const known = this.sizes.get(job);
    if (known) return known;
    const predictedMs = this.predictMs(job);
    const aheadMs = this.workByUser.get(job.user)?.cpuMs ?? 0;
    return { predictedMs, aheadMs, key: this.keyOf(job, predictedMs, aheadMs) };
  }

  private keyOf({ cpus }: Job, predictedMs: number, aheadMs: number): number {
    return (predictedMs + (this.fairness * aheadMs) / cpus) * cpus ** this.strategy.widthExponent;
  }
}
