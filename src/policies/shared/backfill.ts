import type {
  Demand,
  Job,
  Policy,
  Pool,
  Queue,
  Rationale,
  Round,
  View,
} from '../../engine/policy.ts';
import { tallyOf } from '../../model/resources.ts';
import { formatDuration } from '../../model/units.ts';
import { Gap, isFull, type Shadow } from './gap.ts';
import { QUICKEST, startInOrder, type PoolRule } from './placement.ts';

/** The most jobs that may fail to backfill in a round. Reservations can block every job that fits a gap. */
const MOST_BLOCKED = 200;

interface BackfillOptions {
  readonly order?: Policy['order'];
  /** Whether jobs may pass the head shortest first, and not in queue order. */
  readonly shortestFirst?: boolean;
  readonly rule?: PoolRule;
}

/**
 * EASY backfilling, after Lifka, "The ANL/IBM SP Scheduling System". Jobs start in order. The first
 * that must wait is given the earliest room, and later jobs may pass it if they leave that room alone.
 */
export function backfilling({
  order,
  shortestFirst = false,
  rule = QUICKEST,
}: BackfillOptions = {}): Policy {
  return {
    order,
    decide(round) {
      const head = startInOrder(round, rule);
      if (!head || isFull(round)) return;
      // Finding the shadow walks the running jobs, so first see whether any job could use the answer.
      const first = round.queue.next(head, fitsSomewhereNow);
      const shadow = first && shadowOf(round, head);
      if (!shadow) return;
      const gap = new Gap(round, shadow, rule);
      if (shortestFirst) fillShortestFirst(gap, round.queue, head);
      else fillInOrder(gap, round.queue, first);
    },
    explain: (job, view) => ({ scores: rule.describe(job).scores, ...explain(job, view) }),
  };
}

/** EASY within one pool, on the jobs assigned to it. They keep the terms of their assignment. */
export function runPoolQueue(round: Round, pool: Pool): void {
  const queue = pool.assigned;
  const head = startAssigned(round, pool);
  const first = head && queue.next(head, (demand) => pool.fitsNow(demand));
  const room = first && pool.firstRoom(head, round.nowMs);
  if (!room) return;
  const shadow = { ...room, pool, spare: tallyOf(room.spare) };
  const mostMisses = round.reservations.size > 0 ? MOST_BLOCKED : Infinity;
  fillInOrder(new Gap(round, shadow), queue, first, mostMisses);
}

/** Starts a pool's assigned jobs in order, and returns the first that has to wait. */
function startAssigned(round: Round, pool: Pool): Job | undefined {
  let head = pool.assigned.next();
  while (head && round.canStart(head, pool) && !round.start(head, pool))
    head = pool.assigned.next();
  return head;
}

export function fitsSomewhereNow(demand: Demand): boolean {
  for (const pool of demand.pools) if (pool.fitsNow(demand)) return true;
  return false;
}

function fillInOrder(gap: Gap, queue: Queue, first: Job, mostMisses = Infinity): void {
  let misses = 0;
  let job = gap.mayHold(first) ? first : queue.next(first, gap.mayHold);
  for (; job; job = queue.next(job, gap.mayHold)) {
    gap.tryToStart(job);
    if (isFull(gap.round) || (!job.run && ++misses === mostMisses)) return;
  }
}

function fillShortestFirst(gap: Gap, queue: Queue, head: Job): void {
  for (;;) {
    let shortest: Job | undefined;
    const improves = (demand: Demand) =>
      demand.estimateMs < (shortest?.estimateMs ?? Infinity) && gap.mayHold(demand);
    for (let job = queue.next(head, improves); job; job = queue.next(job, improves)) {
      if (gap.poolFor(job)) shortest = job;
    }
    if (!shortest) return;
    gap.tryToStart(shortest);
  }
}

/** EASY's shadow: the pool and time at which the head of the queue should start in order to finish first. */
export function shadowOf({ nowMs }: View, head: Job): Shadow | undefined {
  let best: Shadow | undefined;
  for (const pool of head.pools) {
    const room = pool.firstRoom(head, nowMs);
    if (!room) continue;
    if (best && best.atMs + best.pool.expectedMs(head) <= room.atMs + pool.expectedMs(head))
      continue;
    best = { ...room, pool, spare: tallyOf(room.spare) };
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
