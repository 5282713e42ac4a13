import type { Job, Pool, Reservation, View } from '../../engine/policy.ts';
import { totalOf } from '../../model/total.ts';
import type { MoveBudget } from './move-budget.ts';
import type { Preferences, Proposal } from './proposal.ts';
import { MOST_MOVED, propose } from './propose.ts';

/** How many of the soonest reservations are candidates. It bounds work on a long plan. */
const MOST_READ = 1000;
/** Weighing a candidate costs this share of moving it. */
const COST_OF_WEIGHING = 0.2;

export interface Displacing {
  readonly preferences: Preferences;
  /** As `Proposal.isUrgent`. */
  readonly isUrgent: boolean;
  /** It is charged for the work, whatever the result. */
  readonly moves: MoveBudget;
}

/**
 * Proposes to start the job now, by moving only reservations that are in its way, most slack first, and those that
 * depend on them. That is far quicker than placing them all again, and a long plan does not hinder it.
 */
export function proposeDisplacing(
  job: Job,
  pool: Pool,
  view: View,
  { preferences, isUrgent, moves }: Displacing,
): Proposal | undefined {
  return propose(view, preferences, [], (proposal) => {
    proposal.isUrgent = isUrgent;
    if (job.reservation) proposal.unbook([job.reservation]);
    const moved: Job[] = [];
    let atMs = proposal.firstShortageMs(job, pool);
    while (atMs !== undefined) {
      const inTheWay = view.reservedAt(pool, atMs, MOST_READ);
      moves.charge(COST_OF_WEIGHING * inTheWay.length);
      const candidates = movableOf(inTheWay, proposal, view, atMs);
      const mostCpus =
        proposal.cpusAt(pool, atMs) + totalOf(candidates, (each) => (each.held ?? each.job).cpus);
      if (mostCpus < pool.heldBy(job).cpus) return false;
      for (const shortMs = atMs; atMs === shortMs; atMs = proposal.firstShortageMs(job, pool)) {
        const reservation = candidates.pop();
        if (!reservation || moved.push(reservation.job) > MOST_MOVED) return false;
        proposal.unbook([reservation]);
        moves.charge(1);
      }
    }
    const dependants = view.reservedDependants(moved, MOST_MOVED);
    moves.charge(dependants.length);
    if (dependants.length > MOST_MOVED) return false;
    proposal.unbook(dependants.flatMap((dependant) => proposal.slotOf(dependant) ?? []));
    return proposal.pin(job, pool, view.nowMs) && proposal.placeAll([], [...moved, ...dependants]);
  });
}

/** The reservations that are still booked and could start after `atMs`, least slack first. */
function movableOf(
  reservations: Reservation[],
  proposal: Proposal,
  view: View,
  atMs: number,
): Reservation[] {
  return reservations
    .filter(({ job, startMs }) => startMs >= view.nowMs && proposal.slotOf(job))
    .map((reservation) => ({ reservation, lastMs: proposal.lastStartMs(reservation.job) }))
    .filter(({ lastMs }) => lastMs > atMs)
    .sort((a, b) => a.lastMs - b.lastMs || 0)
    .map(({ reservation }) => reservation);
}
