import type {
  Demand,
  Job,
  Policy,
  Pool,
  Rationale,
  Round,
  Terms,
  View,
} from '../../engine/policy.ts';
import { debit, fitsWithin, tallyOf, type Tally } from '../../model/resources.ts';
import { formatDuration } from '../../model/units.ts';
import { quickestFreePool, startInOrder } from './placement.ts';

type Order = (a: Job, b: Job) => number;

const BACKFILLED: Terms = {
  reason: 'it was backfilled: it delays the head of the queue in no way',
};

/** When and where the head of the queue is to start, and what it will leave unused there. */
interface Shadow {
  readonly pool: Pool;
  readonly atMs: number;
  readonly spare: Tally;
}

/**
 * EASY backfilling, after Lifka, "The ANL/IBM SP Scheduling System". Jobs start in order. The first
 * that must wait is given the earliest room, and later jobs may pass it if they leave that room alone.
 */
export function backfilling(orders: { queue?: Order; candidates?: Order } = {}): Policy {
  return {
    order: orders.queue,
    decide(round) {
      const head = startInOrder(round);
      if (head) backfill(round, head, orders.candidates);
    },
    explain,
  };
}

function backfill(round: Round, head: Job, order: Order | undefined): void {
  const { queue, pools, nowMs } = round;
  // Finding the shadow walks the running jobs, so first see whether any job could use the answer.
  if (!queue.next(head, (demand) => pools.some((pool) => fitsWithin(demand, pool.free)))) return;
  const shadow = shadowOf(round, head);
  if (!shadow) return;

  const windowMs = shadow.atMs - nowMs;
  const mayStart = (demand: Demand) => {
    for (const pool of pools) {
      if (!fitsWithin(demand, pool.free)) continue;
      if (pool !== shadow.pool || fitsWithin(demand, shadow.spare)) return true;
      if (Math.round(demand.estimateMs / pool.speed) <= windowMs) return true;
    }
    return false;
  };
  const tryToStart = (job: Job) => {
    const outlasts = (pool: Pool) => pool === shadow.pool && pool.expectedMs(job) > windowMs;
    const pool = quickestFreePool(round, job, (p) => !outlasts(p) || fitsWithin(job, shadow.spare));
    if (!pool) return;
    round.start(job, pool, BACKFILLED);
    if (outlasts(pool)) debit(shadow.spare, job);
  };

  const candidates: Job[] = [];
  for (let job = queue.next(head, mayStart); job; job = queue.next(job, mayStart)) {
    if (order) candidates.push(job);
    else tryToStart(job);
  }
  for (const job of candidates.sort(order)) if (mayStart(job)) tryToStart(job);
}

function shadowOf({ nowMs }: View, head: Job): Shadow | undefined {
  let best: Shadow | undefined;
  for (const pool of head.pools) {
    const room = pool.firstRoom(head, nowMs);
    if (!room) continue;
    if (best && best.atMs + best.pool.expectedMs(head) <= room.atMs + pool.expectedMs(head))
      continue;
    best = { pool, atMs: room.atMs, spare: tallyOf(room.spare) };
  }
  return best;
}

function explain(job: Job, view: View): Rationale | undefined {
  const head = view.queue.next();
  const shadow = head && shadowOf(view, head);
  if (!head || !shadow) return undefined;
  const when = `${shadow.pool.label} within about ${formatDuration(Math.max(0, shadow.atMs - view.nowMs))}`;
  return {
    reason:
      job === head
        ? `it is next, and expected to start in ${when}`
        : `it may pass job ${head.id} only if that can still start in ${when}`,
  };
}
