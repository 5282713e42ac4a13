import { JobMap } from '../../engine/containers/job-map.ts';
import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Copied, Job } from '../../engine/policy.ts';

/** Ahead of every job that has no firm promise. */
const FIRM_RANK = -(2 ** 50);

/** Waiting jobs with no reservation that could still meet their deadline: firm promises, then the soonest due. */
export class UnreservedJobs {
  /** Those that are not held. They are kept apart, so that a round need not step over the held ones. */
  readonly ready = new OrderedSet<Job>();
  /** Those that might yet be given a reservation. */
  readonly reservable = new OrderedSet<Job>();
  private readonly ranks = new JobMap<Job, number>();

  copyFrom(original: UnreservedJobs, { jobs }: Copied): void {
    this.ready.copyFrom(original.ready, jobs);
    this.reservable.copyFrom(original.reservable, jobs);
    this.ranks.copyFrom(original.ranks, jobs);
  }

  has(job: Job): boolean {
    return this.ranks.get(job) !== undefined;
  }

  add(job: Job): void {
    if (this.has(job)) return;
    const rank = job.promise?.kind === 'firm' ? FIRM_RANK : Math.min(job.dueMs, Number.MAX_VALUE);
    this.ranks.set(job, rank);
    if (job.array?.maxRunning === undefined) this.reservable.add(job, rank);
    if (job.phase !== 'held') this.ready.add(job, rank);
  }

  onReady(job: Job): void {
    const rank = this.ranks.get(job);
    if (rank !== undefined) this.ready.add(job, rank);
  }

  delete(job: Job): void {
    if (!this.has(job)) return;
    this.ranks.delete(job);
    this.ready.delete(job);
    this.reservable.delete(job);
  }
}
