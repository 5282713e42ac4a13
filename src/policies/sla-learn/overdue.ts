import type { Job, Pool, Round } from '../../engine/policy.ts';
import { fitsWithin } from '../../model/resources.ts';
import { startReservedEarly } from '../promising/early-starts.ts';
import { NO_PREFERENCES, type Preferences } from '../promising/proposal.ts';

/** How far along a pool's queue a job to protect is looked for. */
const MOST_SEEN = 200;

/**
 * Backfilling protects the head of a pool's queue from other jobs, but not from reservations, so a steady
 * run of promises could hold a wide job back for ever. One that has waited long gets a reservation too.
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

  /** A pool protects one job at a time, so that room is left to promise. */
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

/** Where only reservations keep out the head of a pool's queue, their jobs may as well pass it now. */
export function unblockPools(round: Round): void {
  const blocked = round.pools.filter((pool) => {
    const head = pool.assigned.next();
    return head && fitsWithin(head, pool.free) && !round.canStart(head, pool);
  });
  if (blocked.length === 0) return;
  startReservedEarly(
    round,
    (job) => job.phase === 'assigned' && blocked.includes(job.reservation!.pool),
  );
}
