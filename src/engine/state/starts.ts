/** The starts that the engine makes itself, after the policy has had its round. */
import { assignedOptions, type ActiveReservation } from './entry.ts';
import type { Round } from '../policy.ts';
import type { State } from './state.ts';

export function startReserved(state: State): void {
  if ((state.ledger.reservations.first?.startMs ?? Infinity) > state.nowMs) return;
  const due: ActiveReservation[] = [];
  state.ledger.reservations.find((each) => each.startMs > state.nowMs || !due.push(each));
  for (const reservation of due) {
    const { job, pool, startMs, endMs, held } = reservation;
    if (job.phase === 'held' || !pool.hasRoomForReserved(reservation)) continue;
    // A start within the launch allowance still ends inside its slot.
    const onTime = state.nowMs - startMs <= state.launchMs(job);
    if (!onTime && state.postponing) continue;
    const options = assignedOptions(job, pool) ?? { reason: 'its reservation came due' };
    state.start(job, pool, options, onTime ? endMs : undefined, held);
  }
}

export function startAssigned({ pools, assigned }: State, round: Round): void {
  if (assigned === 0) return;
  for (const pool of pools) {
    for (let job = pool.assigned.first; job && pool.hasRoomFor(job); job = pool.assigned.first) {
      if (round.start(job, pool)) break;
    }
  }
}
