import type { Job, Pool, Round } from '../../engine/policy.ts';
import { startReservedEarly } from '../promising/early-starts.ts';
import { NO_PREFERENCES, type Preferences } from '../promising/proposal.ts';

/** How far along a pool's queue a job to protect is looked for. */
const MOST_SEEN = 200;

/**
 * Gives a reservation to a job that has waited long in a pool's queue. Backfilling protects the head of that
 * queue from other jobs but not from reservations, so new promises could otherwise hold a wide job back for
 * ever.
 */
export class OverdueProtection {
  private readonly protectedJobs = new WeakSet<Job>();
  /** No later promise may push such a reservation back. */
  readonly preferences: Preferences = {
    ...NO_PREFERENCES,
    latestStartMs: (job) => (this.protectedJobs.has(job) ? -Infinity : Infinity),
  };

  constructor(private readonly patienceMs: number) {}

  protect(round: Round): void {
    for (const pool of round.pools) {
      const job = this.firstUnreserved(pool);
      if (!job || round.nowMs - job.submitMs < this.patienceMs || !round.canReserve(job, pool))
        continue;
      const startMs = round
        .firmTimeline(pool)
        .earlyStart(job, round.firmMs(job, pool), round.nowMs);
      if (startMs < Infinity && !round.reserve([{ job, pool, startMs }]))
        this.protectedJobs.add(job);
    }
  }

  /**
   * The pool's first job with no reservation, unless one ahead is protected. Protecting more would leave no
   * room to promise.
   */
  private firstUnreserved(pool: Pool): Job | undefined {
    const { assigned } = pool;
    let seen = 0;
    for (let job = assigned.next(); job && seen++ < MOST_SEEN; job = assigned.next(job)) {
      if (!job.reservation) return job;
      if (this.protectedJobs.has(job)) break;
    }
    return undefined;
  }
}

/** Starts reserved jobs early in the pools where only reservations block the head of the queue. */
export function unblockPools(round: Round): void {
  const blocked = round.pools.filter((pool) => {
    const head = pool.assigned.next();
    return head && pool.fitsNow(head) && !round.canStart(head, pool);
  });
  if (blocked.length === 0) return;
  startReservedEarly(
    round,
    (job) => job.phase === 'assigned' && blocked.includes(job.reservation!.pool),
  );
}
