import { takeUntil, sliceOf, reservedJobs } from '../../engine/containers/list-view.ts';
import type { Job, Reservation, View } from '../../engine/policy.ts';
import { arrayOf } from '../../model/indexed.ts';
import { NO_PREFERENCES, Proposal, type Preferences } from './proposal.ts';

/** Replanning takes time in the square of the reservations moved, so there is a bound on how many. */
export const MOST_MOVED = 300;

type Refill = (proposal: Proposal, moved: Job[]) => boolean;

/** Finds room for a firm promise that moves no other. */
export function proposeInGap(job: Job, view: View): Proposal | undefined {
  return propose(view, NO_PREFERENCES, [], (proposal) => proposal.placeAll([job]));
}

/** Lifts every reservation that can be moved, and has `fill` put them back. */
export function rearrange(
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: Refill,
): Proposal | undefined {
  if (view.reservations.size > MOST_MOVED) return undefined;
  return proposeMoves([...view.reservations], view, preferences, drafts, fill);
}

/** A rearrange for the sake of a firm promise. Of too many reservations, it lifts the last that start before it is due. */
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

/** Finds room for a job that has waited long: by the latest start wished for it if possible, else later. */
export function proposeForOverdue(
  job: Job,
  view: View,
  preferences: Preferences,
): Proposal | undefined {
  const inGap = new Proposal(view, preferences);
  if (!inGap.placeAll([], [job])) return undefined;
  if (inGap.slotOf(job)!.startMs <= preferences.latestStartMs(job)) return inGap;
  return (
    rearrange(view, preferences, [], (proposal, moved) =>
      proposal.limitWait(job).placeAll([], [job, ...moved]),
    ) ?? inGap
  );
}

/** A deadline counts for more than a saving, so a proposal that saved and failed is drawn again for speed. */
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
