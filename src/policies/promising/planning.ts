import type { Job, View } from '../../engine/policy.ts';
import { Plan, type Wishes } from './plan.ts';

/** Replanning takes time in the square of the reservations moved, so there is a bound on how many. */
const MOST_MOVED = 300;

/** Finds room for the jobs by their deadlines: in a gap if there is one, else by moving others within theirs. */
export function planFor(
  jobs: readonly Job[],
  view: View,
  wishes: Wishes,
  drafts: readonly Job[] = [],
): Plan | undefined {
  return (
    draw(view, wishes, drafts, (plan) => plan.placeAll(jobs)) ??
    replan(view, wishes, drafts, (plan, moved) => plan.placeAll(jobs, moved))
  );
}

/** Lifts every reservation that is not late, and has `fill` put them back. */
export function replan(
  view: View,
  wishes: Wishes,
  drafts: readonly Job[],
  fill: (plan: Plan, moved: Job[]) => boolean,
): Plan | undefined {
  if (view.reservations.size > MOST_MOVED) return undefined;
  const movable = [...view.reservations].filter(({ startMs }) => startMs >= view.nowMs);
  if (movable.length === 0) return undefined;
  const moved = movable.map(({ job }) => job);
  return draw(view, wishes, drafts, (plan) => {
    plan.lift(movable);
    return fill(plan, moved);
  });
}

/** Finds room for a job that has waited long: by the latest start wished for it if possible, else later. */
export function planForOverdue(job: Job, view: View, wishes: Wishes): Plan | undefined {
  const inGap = new Plan(view, wishes);
  if (!inGap.placeAll([], [job])) return undefined;
  if (inGap.slotOf(job)!.startMs <= wishes.latestStartMs(job)) return inGap;
  return (
    replan(view, wishes, [], (plan, moved) => plan.urge(job).placeAll([], [job, ...moved])) ?? inGap
  );
}

/** A deadline counts for more than a saving, so a plan that saved and failed is drawn again for speed. */
function draw(
  view: View,
  wishes: Wishes,
  drafts: readonly Job[],
  fill: (plan: Plan) => boolean,
): Plan | undefined {
  const plan = new Plan(view, wishes, drafts);
  if (fill(plan)) return plan;
  if (!plan.economised) return undefined;
  const quickest = new Plan(view, wishes, drafts, false);
  return fill(quickest) ? quickest : undefined;
}
