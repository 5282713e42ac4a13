import type { Predictor } from '../../engine/forecast/forecast.ts';
import type { Job, Round } from '../../engine/policy.ts';
import { groupBy } from '../../model/group-by.ts';
import { Claims } from './claims.ts';
import { Hopeful } from './hopeful.ts';
import type { Plan, Wishes } from './plan.ts';
import { Planner } from './planner.ts';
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
  readonly hopeful = new Hopeful();
  readonly thrift = new Thrift();
  readonly planner: Planner;
  private readonly claims = new Claims((job) => this.hopeful.add(job));
  /** Jobs with deadlines that have arrived, or come back from a restart or a site, since the last round. */
  private newcomers: Job[] = [];
  /** The arrays whose tasks have been made hopeful for a dependant, until one of them comes or goes. */
  private readonly followed = new Set<string>();
  private roomFreed = false;

  constructor(
    wishes: Wishes,
    private readonly predictMs: Predictor,
  ) {
    this.planner = new Planner(wishes);
  }

  onArrival(job: Job): void {
    if (job.array) this.followed.delete(job.array.id);
    if (job.deadlineMs < Infinity) this.newcomers.push(job);
  }

  onEnd(job: Job): void {
    if (job.array) this.followed.delete(job.array.id);
    this.hopeful.delete(job);
    this.claims.onEnd(job);
    this.planner.onEnd();
    this.roomFreed = true;
  }

  onCapacity(): void {
    this.claims.onCapacity();
    this.planner.forget();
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
    this.claims.settle(round);
    for (const job of round.readied) this.hopeful.onReady(job);
    const arrivals = round.arrivals.filter(
      (job) => job.deadlineMs < Infinity && job.phase !== 'ended',
    );
    if (this.newcomers.length > arrivals.length) this.hopeForReturned(new Set(arrivals));
    if (this.newcomers.length > 0) this.newcomers = [];
    for (const jobs of arrivals.length > 0 ? submissionsOf(arrivals) : []) {
      const reserved = this.reserve(jobs, round, 'arrival', forgoes);
      onVerdict?.(jobs, reserved);
      if (!reserved) this.hopeFor(jobs, round);
    }
    if (this.roomFreed) this.retry(round);
    this.roomFreed = false;
  }

  private hopeForReturned(arrivals: ReadonlySet<Job>): void {
    for (const job of this.newcomers) {
      const isWaiting = job.phase !== 'ended' && !job.run && !job.reservation;
      // A firm promise has a claim, and is hopeful only if that fails.
      if (!isWaiting || arrivals.has(job) || job.promise?.kind === 'firm') continue;
      this.hopeful.add(job);
      this.roomFreed = true;
    }
  }

  /** What a job waits for is as urgent as it is. */
  private hopeFor(jobs: readonly Job[], round: Round): void {
    const chain = new Set(jobs);
    for (const job of chain) {
      if (job.run || job.reservation) continue;
      this.hopeful.add(job);
      for (const id of job.after) {
        if (this.followed.has(id) || round.certainEndMs(id) < Infinity) continue;
        if (!round.job(id)) this.followed.add(id);
        for (const other of round.jobsNamed(id)) if (!this.hopeful.has(other)) chain.add(other);
      }
    }
  }

  private retry(round: Round): void {
    let [tries, seen] = [RETRIES, 0];
    for (const job of this.hopeful.reservable) {
      if (++seen > MOST_HOPEFUL) return;
      if (!job.run && this.thrift.isHoldingOut(job, round)) continue;
      const quickest = Math.max(...job.pools.map((pool) => pool.speed));
      // A job with no limit may be far shorter than any guess.
      const neededMs = job.limitMs === Infinity ? 0 : this.predictMs(job) / quickest;
      const lost = round.nowMs + neededMs > job.dueMs;
      if (job.run || job.reservation || (lost && !job.promise)) {
        this.hopeful.delete(job);
      } else if (job.limitMs < Infinity && round.nowMs + job.limitMs <= job.deadlineMs) {
        if (this.reserve([job], round, 'retry')) this.hopeful.delete(job);
        if (--tries === 0) return;
      }
    }
  }

  private reserve(
    jobs: readonly Job[],
    round: Round,
    purpose: 'arrival' | 'retry',
    forgoes?: (jobs: readonly Job[], plan: Plan) => boolean,
  ): boolean {
    const plan = this.planner.planFor(jobs, round, purpose);
    return plan !== undefined && !forgoes?.(jobs, plan) && !round.reserve(plan.changes);
  }
}
