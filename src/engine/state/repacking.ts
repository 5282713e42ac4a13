/** Where the nodes of runs are not settled, they are chosen again to make room for the first job in line. */
import { credit, debit, fitsWithin, tallyOf } from '../../model/resources.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { Placement } from '../nodes/fit.ts';
import { nothing } from '../nodes/request.ts';
import type { Round } from '../policy.ts';
import { assignedOptions, type ActiveRun, type Entry } from './entry.ts';
import { hasBetterPool } from './foreign-backfill.ts';
import type { PoolState } from './pool.ts';
import type { State } from './state.ts';

const LONGEST_HELD_MS = MINUTE_MS;
/** The most runs that are placed again. Among more, one soon ends and makes room. */
const MOST_RUNS = 300;

/**
 * Jobs that start together may have been given their nodes in an unlucky order. Returns whether another order
 * made room in one of our own pools.
 */
export function repackNewRuns(state: State): boolean {
  const { ledger, decisions, nowMs } = state;
  if (!state.hasNodes || ledger.reservations.size > 0) return false;
  const started = decisions.flatMap((each) =>
    each.type === 'start' ? (each.run as ActiveRun) : [],
  );
  return [...new Set(started.map(({ pool }) => pool))].some((pool) => {
    const job = !pool.foreign && heldByNodes(state, pool);
    if (!job) return false;
    const runs = started.filter((run) => run.pool === pool && run.job.run === run);
    for (const run of runs) ledger.onEnd(run, nowMs);
    const madeRoom = repack(runs, job, pool);
    for (const run of runs) ledger.onStart(run, nowMs);
    return madeRoom;
  });
}

/**
 * A site places our jobs on its nodes itself, and our placing only models that. So a job is not kept waiting
 * for long if some other placing would leave it room. Call it after the policy.
 */
export function startHeldByNodes(state: State, round: Round): void {
  if (!state.hasNodes || state.promisesFirst) return;
  for (const pool of state.pools) {
    const job = pool.foreign && pool.running.size <= MOST_RUNS && heldByNodes(state, pool);
    if (!job || job.reservation || job.firm || hasBetterPool(job, pool)) continue;
    const dueMs = job.submitMs + LONGEST_HELD_MS;
    if (state.nowMs < dueMs) round.wakeAt(dueMs);
    else if (repack([...pool.running], job, pool)) {
      const reason = 'the site may have placed our jobs so that a node has room';
      state.start(job, pool, { ...assignedOptions(job, pool), reason });
    }
  }
}

/** The first job in line for the pool, if the totals have room for it and the nodes do not. */
function heldByNodes({ queue }: State, pool: PoolState): Entry | undefined {
  if (pool.free.cpus <= 0) return undefined;
  const job = pool.assigned.first ?? queue.next(undefined, ({ pools }) => pools.includes(pool));
  const isHeld = job && fitsWithin(pool.heldBy(job), pool.free) && !pool.roomFor(job);
  return isHeld && pool.withinQuotas(job) ? job : undefined;
}

/** Moves the runs so that the job has room, if it finds a way. The hardest to place go first. */
function repack(runs: readonly ActiveRun[], job: Entry, pool: PoolState): boolean {
  if (runs.length > MOST_RUNS) return false;
  const span = pool.nodeUse.without(runs);
  const hardestFirst = [job, ...runs.map((run) => run.job)]
    .filter((each) => pool.fitOf(each)?.needsPlacing)
    .sort((a, b) => pool.mostAtOnce(a) - pool.mostAtOnce(b) || b.cpus - a.cpus);
  const placements = new Map<Entry, Placement>();
  const left = tallyOf(pool.free);
  for (const each of hardestFirst) {
    const placement = pool.fitOf(each)!.place([span]);
    if (!placement) return false;
    span.plan.take(placement.parts, -Infinity, Infinity);
    placements.set(each, placement);
    if (each.run) credit(left, each.run.held);
    debit(left, placement);
  }
  // On other nodes, a job may hold more.
  if (!fitsWithin(nothing(), left)) return false;
  for (const run of runs) pool.move(run, placements.get(run.job) ?? run.held);
  return pool.roomFor(job) !== undefined;
}
