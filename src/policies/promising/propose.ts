import { takeUntil, sliceOf, reservedJobs } from '../../engine/containers/list-view.ts';
import type { Job, Reservation, View } from '../../engine/policy.ts';
import { NO_PREFERENCES, Plan, type Preferences } from './proposal.ts';

/** Replanning takes time in the square of the reservations moved, so there is a bound on how many. */
export const MOST_MOVED = 300;

type Refill = (plan: Plan, moved: Job[]) => boolean;

/** Finds room for a firm promise that moves no other. */
export function planInGap(job: Job, view: View): Plan | undefined {
  return propose(view, NO_PREFERENCES, [], (plan) => plan.placeAll([job]));
}

/** Lifts every reservation that can be moved, and has `fill` put them back. */
export function replan(
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: Refill,
): Plan | undefined {
  if (view.reservations.size > MOST_MOVED) return undefined;
  return redraw([...view.reservations], view, preferences, drafts, fill);
}

/** A replan for the sake of a firm promise. Of too many reservations, it lifts the last that start before it is due. */
export function replanAround(job: Job, view: View, fill: Refill): Plan | undefined {
  const all = reservedJobs(view.reservations.snapshot());
  const before = takeUntil(all, ({ reservation }) => reservation!.startMs >= job.dueMs).length;
  const start = Math.max(0, before - MOST_MOVED);
  const near = sliceOf(all, start, Math.min(all.length, start + MOST_MOVED));
  const reservations = Array.from(
    { length: near.length },
    (_, position) => near.at(position)!.reservation!,
  );
  return redraw(reservations, view, NO_PREFERENCES, [], fill);
}

function redraw(
  reservations: readonly Reservation[],
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: Refill,
): Plan | undefined {
  const movable = reservations.filter(
    ({ pool, startMs }) => startMs >= view.nowMs && pool.availability === 'open',
  );
  if (movable.length === 0) return undefined;
  const moved = movable.map(({ job }) => job);
  return propose(view, preferences, drafts, (plan) => {
    plan.lift(movable);
    return fill(plan, moved);
  });
}

/** Finds room for a job that has waited long: by the latest start wished for it if possible, else later. */
export function planForOverdue(job: Job, view: View, preferences: Preferences): Plan | undefined {
  const inGap = new Plan(view, preferences);
  if (!inGap.placeAll([], [job])) return undefined;
  if (inGap.slotOf(job)!.startMs <= preferences.latestStartMs(job)) return inGap;
  return (
    replan(view, preferences, [], (plan, moved) => plan.urge(job).placeAll([], [job, ...moved])) ??
    inGap
  );
}

/** A deadline counts for more than a saving, so a plan that saved and failed is drawn again for speed. */
export function propose(
  view: View,
  preferences: Preferences,
  drafts: readonly Job[],
  fill: (plan: Plan) => boolean,
): Plan | undefined {
  const plan = new Plan(view, preferences, drafts);
  if (fill(plan)) return plan;
  if (!plan.economised) return undefined;
  const quickest = new Plan(view, preferences, drafts, false);
  return fill(quickest) ? quickest : undefined;
}
