import type { Job, Pool, Round, View } from '../../engine/policy.ts';
import type { Problem, Solution } from '../../methods/assignment/problem.ts';
import type { Random } from '../../methods/random.ts';
import { SECOND_MS } from '../../model/units.ts';
import { holdAuction } from '../auction.ts';
import { assignAndRun, type Placement } from '../shared/assigning.ts';
import { problemOf, rankOf, secondsAlone } from '../shared/batching.ts';
import { completionMs, poolsUp } from '../shared/pool-estimates.ts';
import { search, staysNearby, type Action, type Search } from './actions.ts';
import type { Choice } from './decision.ts';
import { FIRST_RANK, poolsNearby, type Moves } from './moves.ts';

export interface Batch extends Choice {
  readonly jobs: readonly Job[];
  /** Called once the jobs are in their pools' queues, with those that the action itself placed. */
  onPlaced(placed: readonly Job[], view: View): void;
}

/** How long a due reservation may be postponed, so that its job does not start before the search has placed it. */
const SEARCH_ALLOWANCE_MS = SECOND_MS;

/** The execution unit: runs a batch's action, and carries out the result as far as promises allow. */
export class ExecutionUnit {
  private pending: { batch: Batch; problem: Problem; solution?: Solution } | undefined;

  constructor(
    private readonly moves: Moves,
    private readonly random: Random,
  ) {}

  /** The batch whose search is under way. Its jobs stay in the grid's queue meanwhile. */
  get searching(): Batch | undefined {
    return this.pending?.batch;
  }

  execute(batch: Batch, round: Round): void {
    const { action, jobs } = batch;
    if (action === 'auction') {
      this.place(batch, jobs, round, (job) => auctionOf(job, round));
      return;
    }
    const problem = problemFor(action, jobs, round);
    const input: Search = { action, problem, seed: this.random.seed() };
    // One job needs no search.
    if (jobs.length === 1) {
      this.apply(batch, problem, search(input), round);
      return;
    }
    this.pending = { batch, problem };
    round.request(input);
    for (const job of jobs) putOff(job, round);
  }

  onAnswer(solution: Solution): void {
    if (this.pending) this.pending.solution = solution;
  }

  applyAnswer(round: Round): void {
    if (!this.pending?.solution) return;
    const { batch, problem, solution } = this.pending;
    this.pending = undefined;
    this.apply(batch, problem, solution, round);
  }

  private apply(
    batch: Batch,
    problem: Problem,
    { machineOf, order }: Solution,
    round: Round,
  ): void {
    const inOrder = order.map((task) => batch.jobs[task]!);
    this.place(batch, inOrder, round, (job, position) => ({
      pool: round.pools[machineOf[order[position]!]!]!,
      scores: secondsAlone(problem, order[position]!, job),
      reason: 'a score is the seconds in which it alone would finish there',
    }));
  }

  private place(
    batch: Batch,
    jobs: readonly Job[],
    round: Round,
    placementOf: (job: Job, position: number) => Placement,
  ): void {
    const placed = jobs.filter(
      (job, position) =>
        job.phase === 'queued' && this.placeOne(batch, job, placementOf(job, position), round),
    );
    batch.onPlaced(placed, round);
  }

  /** Returns whether the job went where the action sent it. */
  private placeOne(
    { action, reason }: Batch,
    job: Job,
    placement: Placement,
    round: Round,
  ): boolean {
    const stopped = action === 'make-room' && this.moves.makeRoom(job, round);
    if (stopped) {
      assignAndRun(round, job, {
        pool: stopped.pool,
        rank: FIRST_RANK,
        reason: `${reason}; a young job with slack was moved away for it`,
      });
      return true;
    }
    const followed = takeReservationTo(placement.pool, job, round);
    const where = followed ? placement : { pool: job.reservation!.pool };
    const why = followed
      ? placement.reason!
      : `that chose ${placement.pool.label}, where its deadline would not be safe`;
    assignAndRun(round, job, {
      ...where,
      rank: rankOf(job, job.dueMs),
      reason: `${reason}; ${why}`,
    });
    return followed && job.phase !== 'queued';
  }
}

/** Where an action would send each job. Nothing is placed, so an auction's bids ignore the rest of the batch. */
export function poolsChosenBy(action: Action, jobs: readonly Job[], view: View): Pool[] {
  if (action === 'auction') return jobs.map((job) => auctionOf(job, view).pool);
  const { machineOf } = search({ action, problem: problemFor(action, jobs, view), seed: 1 });
  return machineOf.map((machine) => view.pools[machine]!);
}

function auctionOf(job: Job, { nowMs }: View): Placement {
  return holdAuction(job, poolsUp(job), nowMs, 'bid');
}

function problemFor(action: Action, jobs: readonly Job[], view: View): Problem {
  return problemOf(jobs, view, staysNearby(action) ? (job) => nearbyIfInTime(job, view) : poolsUp);
}

/** The nearby pools where the job would be in time. If there are none, all its pools that are up. */
function nearbyIfInTime(job: Job, { nowMs }: View): readonly Pool[] {
  const inTime = poolsNearby(job).filter(
    (pool) => nowMs + completionMs(job, pool, nowMs) <= job.dueMs,
  );
  return inTime.length > 0 ? inTime : poolsUp(job);
}

/** Postpones a job's reservation for the search. If that would break a promise, the engine refuses and it stands. */
function putOff(job: Job, round: Round): void {
  const reservation = job.reservation;
  const startMs = round.nowMs + SEARCH_ALLOWANCE_MS;
  if (reservation && reservation.startMs < startMs)
    round.reserve([{ job, pool: reservation.pool, startMs }]);
}

/** Moves the job's reservation, if it has one, to the first room in the pool that keeps its deadline. */
function takeReservationTo(pool: Pool, job: Job, round: Round): boolean {
  if (!job.reservation || job.reservation.pool === pool) return true;
  if (!round.canReserve(job, pool)) return false;
  const durationMs = round.firmMs(job, pool);
  const startMs = round.firmTimeline(pool).earlyStart(job, durationMs, round.nowMs);
  return startMs + durationMs <= job.dueMs && !round.reserve([{ job, pool, startMs }]);
}
