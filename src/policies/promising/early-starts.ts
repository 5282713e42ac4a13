import type { Job, Reservation, Round } from '../../engine/policy.ts';

/** How many reservations are looked at. It bounds work on a deep queue. */
const MOST_SEEN = 200;
const EARLY = 'its reservation was keeping another job out';

/**
 * Starts reserved jobs ahead of their time, soonest first. Use it when reservations block a job that would
 * fit: otherwise the pool would stay idle until they came due.
 */
export function startReservedEarly(round: Round, wanted: (job: Job) => boolean = () => true): void {
  for (const { job, pool } of soonestReservations(round)) {
    if (wanted(job) && round.canStart(job, pool))
      round.start(job, pool, job.phase === 'assigned' ? undefined : { reason: EARLY });
  }
}

export function soonestReservations(round: Round): Reservation[] {
  return round.reservations.front(MOST_SEEN);
}
