import type { Job, Pool, View } from '../../engine/policy.ts';
import type { Timeline } from '../../engine/reservations/timeline.ts';
import { poolsUp } from '../shared/pool-estimates.ts';
import { ACTIONS, staysNearby, type Action } from './actions.ts';
import { poolsChosenBy } from './execution.ts';

/** How many of the latest jobs with deadlines stand for those to come. */
const RECENT_JOBS = 60;
/** This runs within a round, so it reads only the front of the batch and of each pool's queue. */
const MOST_IN_BATCH = 32;
const MOST_IN_QUEUE = 200;

/** For each action, a number of deadlines. */
export type Risks = Readonly<Record<Action, number>>;

/**
 * Tries every action on a copy of the pools, and counts the deadlines that each puts at risk. An action
 * mostly harms jobs that come later, which the batch's own results cannot show.
 */
export class DeadlineRisk {
  /** Latest first. */
  private recent: readonly Job[] = [];

  remember(jobs: readonly Job[]): void {
    const withDeadlines = jobs.filter(({ deadlineMs }) => deadlineMs < Infinity);
    this.recent = [...withDeadlines, ...this.recent]
      .sort((a, b) => b.submitMs - a.submitMs)
      .slice(0, RECENT_JOBS);
  }

  /** Undefined if there is no deadline to risk, or no pool to choose. */
  measure(batch: readonly Job[], view: View): Risks | undefined {
    const jobs = batch.slice(0, MOST_IN_BATCH);
    const hasDeadlines = this.recent.length > 0 || jobs.some(({ dueMs }) => dueMs < Infinity);
    if (!hasDeadlines || jobs.every((job) => poolsUp(job).length === 1)) return undefined;

    const before = onFirstUse((pool: Pool) => roomAfterQueue(pool, view.nowMs));
    const riskOf = onFirstUse((action: Action) => {
      const roomIn = onFirstUse((pool: Pool) => before(pool).copy());
      const late = place(jobs, poolsChosenBy(action, jobs, view), roomIn, view);
      return late + submitAgain(this.recent, roomIn, view.nowMs);
    });
    // The three nearby actions choose the same pools.
    const risks = ACTIONS.map((each) => [each, riskOf(staysNearby(each) ? 'nearby' : each)]);
    return Object.fromEntries(risks) as Risks;
  }
}

type RoomIn = (pool: Pool) => Timeline;

function roomAfterQueue(pool: Pool, nowMs: number): Timeline {
  const room = pool.expectedTimeline(nowMs);
  let seen = 0;
  for (const job of pool.assigned) {
    if (seen++ === MOST_IN_QUEUE) break;
    takeFirstRoom(room, job, pool, nowMs);
  }
  return room;
}

/** Puts the jobs in their chosen pools as far as their reservations allow. Returns how many would be late. */
function place(jobs: readonly Job[], chosen: readonly Pool[], roomIn: RoomIn, view: View): number {
  const { nowMs } = view;
  let late = 0;
  for (const [index, job] of jobs.entries()) {
    const { reservation, dueMs } = job;
    let pool = chosen[index]!;
    const startMs = roomIn(pool).earlyStart(job, pool.holdMs(job), nowMs);
    if (!reservation) late += Number(startMs + pool.expectedMs(job) > dueMs);
    else if (startMs + view.firmMs(job, pool) > dueMs) pool = reservation.pool;
    takeFirstRoom(roomIn(pool), job, pool, nowMs);
  }
  return late;
}

/**
 * Submits each job again, as long after now as it came before, to the pool where it would finish first.
 * Returns how many would be late. Those take no room.
 */
function submitAgain(latestFirst: readonly Job[], roomIn: RoomIn, nowMs: number): number {
  let late = 0;
  for (const job of latestFirst) {
    const submitMs = nowMs + Math.max(0, nowMs - job.submitMs);
    let finishMs = submitMs + job.deadlineMs - job.submitMs;
    let best: { room: Timeline; startMs: number; holdMs: number } | undefined;
    for (const pool of job.pools) {
      const [expectedMs, holdMs] = [pool.expectedMs(job), pool.holdMs(job)];
      if (submitMs + expectedMs > finishMs) continue;
      const room = roomIn(pool);
      const startMs = room.earlyStart(job, holdMs, submitMs, finishMs - expectedMs);
      if (startMs === Infinity) continue;
      best = { room, startMs, holdMs };
      finishMs = startMs + expectedMs;
    }
    if (best) best.room.take(job, best.startMs, best.startMs + best.holdMs);
    else late++;
  }
  return late;
}

function takeFirstRoom(room: Timeline, job: Job, pool: Pool, nowMs: number): void {
  const holdMs = pool.holdMs(job);
  const startMs = room.earlyStart(job, holdMs, nowMs);
  if (startMs < Infinity) room.take(job, startMs, startMs + holdMs);
}

function onFirstUse<Key, Value>(make: (key: Key) => Value): (key: Key) => Value {
  const made = new Map<Key, Value>();
  return (key) => {
    if (!made.has(key)) made.set(key, make(key));
    return made.get(key)!;
  };
}
