/**
 * A site places our jobs on its nodes itself, and our placing only models that. So a job is not kept waiting
 * for long if some other placing of our runs would leave it room.
 */
import { fitsWithin } from '../../model/resources.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { Placement } from '../nodes/fit.ts';
import { NodePlan } from '../nodes/node-plan.ts';
import type { Round } from '../policy.ts';
import { assignedOptions, type Entry } from './entry.ts';
import { hasBetterPool } from './foreign-backfill.ts';
import type { PoolState } from './pool.ts';
import type { State } from './state.ts';

const LONGEST_HELD_MS = MINUTE_MS;
/** Among more runs than this, one soon ends and makes room. */
const MOST_RUNS = 300;

/** Call it after the policy. Only the first job in line is handed over, so that none is passed. */
export function startHeldByNodes(state: State, round: Round): void {
  for (const pool of state.pools) {
    if (!pool.foreign || pool.nodes.count < 2 || state.promisesFirst) continue;
    const job =
      pool.assigned.first ?? state.queue.next(undefined, ({ pools }) => pools.includes(pool));
    if (!job || !isHeldByNodes(job, pool)) continue;
    const dueMs = job.submitMs + LONGEST_HELD_MS;
    if (state.nowMs < dueMs) round.wakeAt(dueMs);
    else if (placeAgain(job, pool)) {
      const reason = 'the site may have placed our jobs so that a node has room';
      state.start(job, pool, { ...assignedOptions(job, pool), reason });
    }
  }
}

function isHeldByNodes(job: Entry, pool: PoolState): boolean {
  return (
    fitsWithin(pool.heldBy(job), pool.free) &&
    !pool.roomFor(job) &&
    pool.withinUserCap(job) &&
    pool.running.size <= MOST_RUNS &&
    !job.reservation &&
    !job.firm &&
    !hasBetterPool(job, pool)
  );
}

/** Moves the runs in the model so that the job has room, if it finds a way. The hardest to place go first. */
function placeAgain(job: Entry, pool: PoolState): boolean {
  const runs = [...pool.running];
  const hardestFirst = [job, ...runs.map((run) => run.job)]
    .map((each) => ({ job: each, fit: pool.fitOf(each)! }))
    .filter(({ fit }) => fit.needsPlacing)
    .sort((a, b) => a.fit.mostAtOnce - b.fit.mostAtOnce || b.job.cpus - a.job.cpus);
  const all = { plan: new NodePlan(), startMs: 0, endMs: Infinity };
  const placements = new Map<Entry, Placement>();
  for (const { job: each, fit } of hardestFirst) {
    const placement = fit.place([all]);
    if (!placement) return false;
    all.plan.take(placement.parts, 0, Infinity);
    placements.set(each, placement);
  }
  for (const run of runs) pool.move(run, placements.get(run.job) ?? run.held);
  return pool.roomFor(job) !== undefined;
}
