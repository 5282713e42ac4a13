import { takeUntil, sliceOf, reservedJobs } from '../../engine/containers/list-view.ts';
import type { Job, Reservation, View } from '../../engine/policy.ts';
import { arrayOf } from '../../model/indexed.ts';
import { NO_PREFERENCES, Proposal, type Preferences } from './proposal.ts';

/** The most reservations that one proposal moves. The time taken grows with the square of this. */
export const MOST_MOVED = 300;

/** Places the moved jobs again, along with any new ones. Returns whether all fit. */
type Refill = (proposal: Proposal, moved: Job[]) => boolean;

/** Finds room for a firm promise without moving any reservation. */
export function proposeInGap(job: Job, view: View): Proposal | undefined {
  return propose(view, NO_PREFERENCES, [], (proposal) => proposal.placeAll([job]));
}

/** Unbooks the soonest reservations, and has `fill` place them again. */
export function rearrange(
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: Refill,
): Proposal | undefined {
  return proposeMoves(view.reservations.front(MOST_MOVED), view, preferences, drafts, fill);
}

/** As `rearrange`, for a firm promise. If there are too many reservations, it moves the last before the job is due. */
export function rearrangeAround(job: Job, view: View, fill: Refill): Proposal | undefined {
  const all = reservedJobs(view);
  const before = takeUntil(all, ({ reservation }) => reservation!.startMs >= job.dueMs).length;
  const start = Math.max(0, before - MOST_MOVED);
  const near = sliceOf(all, start, Math.min(all.length, start + MOST_MOVED));
  const reservations = arrayOf(near).map(({ reservation }) => reservation!);
  return proposeMoves(reservations, view, NO_PREFERENCES, [], fill);
}

function proposeMoves(
  reservations: readonly Reservation[],
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: Refill,
): Proposal | undefined {
  const movable = reservations.filter(
    ({ pool, startMs }) => startMs >= view.nowMs && pool.availability === 'open',
  );
  if (movable.length === 0) return undefined;
  const moved = movable.map(({ job }) => job);
  return propose(view, preferences, drafts, (proposal) => {
    proposal.unbook(movable);
    return fill(proposal, moved);
  });
}

/** Finds room for a job that has waited long: by the policy's latest start for it if possible, or else later. */
export function proposeForOverdue(
  job: Job,
  view: View,
  preferences: Preferences,
): Proposal | undefined {
  const inGap = new Proposal(view, preferences);
  if (!inGap.placeAll([], [job])) return undefined;
  const isSoonEnough = inGap.slotOf(job)!.startMs <= preferences.latestStartMs(job);
  if (isSoonEnough || view.reservations.size > MOST_MOVED) return inGap;
  return (
    rearrange(view, preferences, [], (proposal, moved) => {
      proposal.isUrgent = true;
      return proposal.limitWait(job).placeAll([], [job, ...moved]);
    }) ?? inGap
  );
}

/** Finds an earlier start for a reserved job: ahead of the other reservations if they can be moved, or else in a gap. */
export function proposeSooner(
  reservation: Reservation,
  view: View,
  preferences: Preferences,
  mayMove: boolean,
): Proposal | undefined {
  const { job, startMs } = reservation;
  const isSooner = (proposal: Proposal) =>
    proposal.placeAll([], [job]) && proposal.slotOf(job)!.startMs < startMs;
  const first = mayMove
    ? rearrange(view, preferences, [], (proposal, moved) => {
        proposal.isUrgent = true;
        return isSooner(proposal) && proposal.placeAll([], moved);
      })
    : undefined;
  return first ?? proposeMoves([reservation], view, preferences, [], isSooner);
}

/** Builds a proposal with `fill`. If that fails after choosing cheaper pools, it tries again with the quickest. */
export function propose(
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: (proposal: Proposal) => boolean,
): Proposal | undefined {
  const proposal = new Proposal(view, preferences, drafts);
  if (fill(proposal)) return proposal;
  if (!proposal.choseCheaper) return undefined;
  const quickest = new Proposal(view, preferences, drafts, false);
  return fill(quickest) ? quickest : undefined;
}
