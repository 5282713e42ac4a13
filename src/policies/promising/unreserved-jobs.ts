import { JobMap } from '../../engine/containers/job-map.ts';
import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Copied, Job } from '../../engine/policy.ts';

/** Ahead of every job that has no firm promise. */
const FIRM_RANK = -(2 ** 50);

/** Waiting jobs with no reservation that could still meet their deadline: firm promises, then oldest first. */
export class UnreservedJobs {
  /** Those that are not held. They are kept apart, so that a round need not step over the held ones. */
  readonly ready = new OrderedSet<Job>();
  /** Those that might yet be given a reservation. */
  readonly reservable = new OrderedSet<Job>();
  private readonly ranks = new JobMap<Job, number>();
  private added = 0;

  copyFrom(original: UnreservedJobs, { jobs }: Copied): void {
    this.ready.copyFrom(original.ready, jobs);
    this.reservable.copyFrom(original.reservable, jobs);
    this.ranks.copyFrom(original.ranks, jobs);
    this.added = original.added;
  }

  has(job: Job): boolean {
    return this.ranks.get(job) !== undefined;
  }

  add(job: Job): void {
    if (this.has(job)) return;
    const rank = this.added++ + (job.promise?.kind === 'firm' ? FIRM_RANK : 0);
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
