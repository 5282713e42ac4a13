import type { Predictor } from '../../engine/forecast.ts';
import type { Job, Round } from '../../engine/policy.ts';
import { thawed } from '../../model/frozen-list.ts';
import { groupBy } from '../../model/group-by.ts';
import type { Plan, Wishes } from './plan.ts';
import { planFor } from './planning.ts';
import { Thrift } from './thrift.ts';

/** Each try is a replan, so only so many are made after a job ends. */
const RETRIES = 3;
/** How many hopeful jobs are looked at in a round. It bounds work on a deep queue. */
export const MOST_HOPEFUL = 200;

/** Jobs that were submitted as one, and are promised as one: a plain job, or the tasks of an array. */
export function submissionsOf(jobs: readonly Job[]): Job[][] {
  return [...groupBy(jobs, (job) => job.array?.id ?? job.id).values()];
}

/** Gives jobs with deadlines their reservations, and keeps trying for those that could not have one. */
export class Admissions {
  /** Waiting jobs with no reservation that could still meet their deadline. Oldest first. */
  readonly hopeful = new Set<Job>();
  readonly thrift = new Thrift();
  private roomFreed = false;

  constructor(
    private readonly wishes: Wishes,
    private readonly predictMs: Predictor,
  ) {}

  onArrival(job: Job): void {
    if (job.deadlineMs < Infinity) this.hopeful.add(job);
  }

  onEnd(job: Job): void {
    this.hopeful.delete(job);
    this.roomFreed = true;
  }

  /**
   * Calls `onVerdict` for each new submission with a deadline, in turn.
   * @param forgoes whether a submission is better off without the reservations that it could have.
   */
  admit(
    round: Round,
    onVerdict?: (jobs: readonly Job[], reserved: boolean) => void,
    forgoes?: (jobs: readonly Job[], plan: Plan) => boolean,
  ): void {
    const arrivals = round.arrivals.filter(
      (job) => job.deadlineMs < Infinity && job.phase !== 'ended',
    );
    for (const job of arrivals) this.hopeful.delete(job);
    for (const jobs of arrivals.length > 0 ? submissionsOf(arrivals) : []) {
      const reserved = this.reserve(jobs, round, forgoes);
      onVerdict?.(jobs, reserved);
      if (!reserved) this.hopeFor(jobs, round);
    }
    if (this.roomFreed) this.retry(round);
    this.roomFreed = false;
  }

  /** After a fault or a restart, finds the promised jobs that have no reservation. They go first. */
  reclaim(jobs: Iterable<Job>): void {
    const others = [...this.hopeful].filter((job) => !job.run && !job.reservation);
    this.hopeful.clear();
    for (const job of jobs)
      if (job.promise?.kind === 'firm' && !job.reservation) this.hopeful.add(job);
    for (const job of others) this.hopeful.add(job);
    this.roomFreed = true;
  }

  /** What a job waits for is as urgent as it is. */
  private hopeFor(jobs: readonly Job[], round: Round): void {
    const chain = new Set(jobs);
    const followed = new Set<string>();
    for (const job of chain) {
      if (!job.run && !job.reservation) this.hopeful.add(job);
      for (const id of job.after) {
        if (followed.has(id)) continue;
        followed.add(id);
        for (const other of round.jobsNamed(id)) if (!this.hopeful.has(other)) chain.add(other);
      }
    }
  }

  private retry(round: Round): void {
    let [tries, seen] = [RETRIES, 0];
    for (const job of this.hopeful) {
      // Such tasks can have no reservation, and must not use up the tries of jobs that can.
      if (job.array?.maxRunning !== undefined && !job.run && job.dueMs > round.nowMs) continue;
      if (++seen > MOST_HOPEFUL) return;
      if (!job.run && this.thrift.isHoldingOut(job, round)) continue;
      const quickest = Math.max(...thawed(job.pools).map((pool) => pool.speed));
      // A job with no limit may be far shorter than any guess.
      const neededMs = job.limitMs === Infinity ? 0 : this.predictMs(job) / quickest;
      const lost = round.nowMs + neededMs > job.dueMs;
      if (job.run || job.reservation || (lost && !job.promise)) {
        this.hopeful.delete(job);
      } else if (job.limitMs < Infinity && round.nowMs + job.limitMs <= job.deadlineMs) {
        const reserved = this.reserve([job], round);
        if (reserved) this.hopeful.delete(job);
        // A fault may take many reservations at once, and every promise that can have a new one must.
        if (!(reserved && job.promise?.kind === 'firm') && --tries === 0) return;
      }
    }
  }

  private reserve(
    jobs: readonly Job[],
    round: Round,
    forgoes?: (jobs: readonly Job[], plan: Plan) => boolean,
  ): boolean {
    const plan = planFor(jobs, round, this.wishes);
    return plan !== undefined && !forgoes?.(jobs, plan) && !round.reserve(plan.changes);
  }
}
