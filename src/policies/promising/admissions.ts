import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Copied, Job, Round } from '../../engine/policy.ts';
import { submissionsOf } from '../../model/array.ts';
import { ReservationRepair } from './reservation-repair.ts';
import { UnreservedJobs } from './unreserved-jobs.ts';
import type { Proposal, Preferences } from './proposal.ts';
import { ReservationSearch, type Retry } from './reservation-search.ts';
import { AssuredJobs } from './assured-jobs.ts';
import { MoveBudget } from './move-budget.ts';
import { PriceLimits } from './price-limits.ts';

/** The most tries at a reservation after a job ends. */
const RETRIES = 3;
/** The most unreserved jobs that a round looks at. It bounds work on a deep queue. */
export const MOST_UNRESERVED = 200;

/** Gives jobs with deadlines their reservations, and keeps trying for those that could not have one. */
export class Admissions {
  readonly unreserved = new UnreservedJobs();
  readonly priceLimits = new PriceLimits();
  readonly moves = new MoveBudget();
  readonly assured: AssuredJobs;
  /** The policy's, and the room that is held for assured jobs. */
  readonly preferences: Preferences;
  readonly search: ReservationSearch;
  private readonly repair = new ReservationRepair((job) => this.unreserved.add(job));
  /** Jobs with deadlines that have arrived, or come back from a restart or a site, since the last round. */
  private newcomers: Job[] = [];
  /** Arrays whose tasks were added to `unreserved` for a dependant. One is removed when a task arrives or ends. */
  private readonly followed = new Set<string>();
  private roomFreed = false;

  /** @param cautiousMs a run time that a job should very likely keep to. */
  constructor(
    preferences: Preferences,
    private readonly predictMs: Predictor,
    cautiousMs = predictMs,
  ) {
    this.assured = new AssuredJobs(cautiousMs);
    this.preferences = {
      latestStartMs: (job) => preferences.latestStartMs(job),
      extraWaitMs: (job) => preferences.extraWaitMs(job),
      headroom: (job, pool) => preferences.headroom(job, pool),
      holdAt: (view) => this.assured.holdAt(view),
    };
    this.search = new ReservationSearch(this.preferences, this.moves);
  }

  copyFrom(original: Admissions, copied: Copied): void {
    this.unreserved.copyFrom(original.unreserved, copied);
    this.assured.copyFrom(original.assured, copied);
    this.priceLimits.copyFrom(original.priceLimits, copied);
    this.newcomers = original.newcomers.flatMap((job) => copied.jobs.get(job) ?? []);
    this.roomFreed = original.roomFreed;
    this.moves.copyFrom(original.moves);
  }

  onArrival(job: Job): void {
    if (job.array) this.followed.delete(job.array.id);
    if (job.deadlineMs < Infinity) this.newcomers.push(job);
  }

  onEnd(job: Job): void {
    if (job.array) this.followed.delete(job.array.id);
    this.unreserved.delete(job);
    this.assured.onEnd(job);
    this.repair.onEnd(job);
    this.search.onEnd();
    this.moves.onEnd();
    this.roomFreed = true;
  }

  onCapacity(): void {
    this.repair.onCapacity();
    this.search.forget();
    this.roomFreed = true;
  }

  /**
   * Tries to reserve for each new submission with a deadline, and calls `onVerdict` with the result.
   * @param skipsReservations whether to pass up the reservations that were found for a submission.
   */
  admit(
    round: Round,
    onVerdict?: (jobs: readonly Job[], reserved: boolean) => void,
    skipsReservations?: (jobs: readonly Job[], proposal: Proposal) => boolean,
  ): void {
    this.repair.run(round);
    for (const job of round.readied) {
      this.unreserved.onReady(job);
      this.assured.add(job);
    }
    const arrivals = round.arrivals.filter(
      (job) => job.deadlineMs < Infinity && job.phase !== 'ended',
    );
    if (this.newcomers.length > arrivals.length) this.trackReturned(new Set(arrivals));
    this.newcomers = [];
    for (const jobs of submissionsOf(arrivals)) {
      const reserved = this.reserve(jobs, round, 'arrival', skipsReservations);
      onVerdict?.(jobs, reserved);
      if (!reserved) this.trackUnreserved(jobs, round);
    }
  }

  /** Tries again for jobs that have no reservation, if room has been freed. Call it in every round, after `admit`. */
  retry(round: Round, how: Retry): void {
    if (this.roomFreed) this.retrySome(round, how);
    this.roomFreed = false;
  }

  private trackReturned(arrivals: ReadonlySet<Job>): void {
    for (const job of this.newcomers) {
      const isWaiting = job.phase !== 'ended' && !job.run && !job.reservation;
      // A firm promise goes to `repair` first, which adds it to `unreserved` if it finds no room.
      if (!isWaiting || arrivals.has(job) || job.promise?.kind === 'firm') continue;
      this.unreserved.add(job);
      this.assured.add(job);
      this.roomFreed = true;
    }
  }

  /** Adds the jobs to `unreserved`, along with those of their dependencies that have no certain end. */
  private trackUnreserved(jobs: readonly Job[], round: Round): void {
    const chain = new Set(jobs);
    for (const job of chain) {
      if (job.run || job.reservation) continue;
      this.unreserved.add(job);
      this.assured.add(job);
      for (const id of job.after) {
        if (this.followed.has(id) || round.certainEndMs(id) < Infinity) continue;
        if (!round.job(id)) this.followed.add(id);
        for (const other of round.jobsNamed(id)) if (!this.unreserved.has(other)) chain.add(other);
      }
    }
  }

  private retrySome(round: Round, how: Retry): void {
    let [tries, seen] = [RETRIES, 0];
    for (const job of this.unreserved.reservable) {
      if (++seen > MOST_UNRESERVED) return;
      if (!job.run && this.priceLimits.isWaitingForCheaperPool(job, round)) continue;
      const quickest = Math.max(...job.pools.map((pool) => pool.speed));
      // A job with no limit may be far shorter than any guess.
      const neededMs = job.limitMs === Infinity ? 0 : this.predictMs(job) / quickest;
      const lost = round.nowMs + neededMs > job.dueMs;
      if (job.run || job.reservation || (lost && !job.promise)) {
        this.unreserved.delete(job);
      } else if (job.limitMs < Infinity && round.nowMs + job.limitMs <= job.deadlineMs) {
        if (this.reserve([job], round, how)) this.unreserved.delete(job);
        if (--tries === 0) return;
      }
    }
  }

  private reserve(
    jobs: readonly Job[],
    round: Round,
    purpose: 'arrival' | Retry,
    skipsReservations?: (jobs: readonly Job[], proposal: Proposal) => boolean,
  ): boolean {
    const proposal = this.search.find(jobs, round, purpose);
    return (
      proposal !== undefined &&
      !skipsReservations?.(jobs, proposal) &&
      !round.reserve(proposal.changes)
    );
  }
}
