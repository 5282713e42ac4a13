import { credit, type Tally } from '../../model/resources.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import type { ActiveRun, Entry } from './entry.ts';
import { SAFE_CHANCE } from '../forecast/expected-run.ts';
import { withinBudget } from '../refusals/filters.ts';
import { IMMEDIATE_START_MS, type ForeignQueue } from './foreign-queue.ts';
import type { PoolState } from './pool.ts';
import type { CheckedRound } from './round.ts';
import type { State } from './state.ts';

/** A run is overdue once it has waited this many times what was expected. */
const OVERDUE_FACTOR = 2;
/** The most withdrawals for one job, since each loses it a place in a queue. */
const MOST_WITHDRAWALS = 3;
const LOOK_AGAIN_MS = 10 * SECOND_MS;

interface Move {
  readonly run: ActiveRun;
  readonly to: PoolState;
  readonly reason: string;
}

/** Takes runs that are stuck in a foreign queue to a better pool, whatever the policy. */
export class Withdrawals {
  wakeMs = Infinity;
  /** The moves under way. One ends when the job is back in our queue, or has begun where it was. */
  private readonly moves = new Map<Entry, Move>();
  private readonly queues: readonly ForeignQueue[];

  constructor(
    private readonly state: State,
    private readonly round: CheckedRound,
  ) {
    this.queues = state.pools.flatMap((pool) => pool.foreign ?? []);
  }

  /** Cancels the move of a run that began before it could be withdrawn. */
  onBegin(run: ActiveRun): void {
    if (this.moves.get(run.job)?.run !== run) return;
    this.moves.delete(run.job);
    run.stopping = false;
  }

  /** Starts withdrawn jobs in their new pools. Call it before the policy, which could take their room. */
  finishMoves(): void {
    if (this.moves.size === 0) return;
    for (const [job, { run, to, reason }] of this.moves) {
      if (job.run === run) continue;
      this.moves.delete(job);
      // If the room has been taken meanwhile, the job stays queued for the policy.
      if (job.phase === 'queued') this.round.start(job, to, { reason });
    }
  }

  /** Withdraws runs that have a better pool. Call it after the policy, so that only spare room is used. */
  withdrawStuck(): void {
    if (this.queues.length === 0) return;
    this.wakeMs = Infinity;
    const incoming = this.state.pools.map(() => ({ cpus: 0, memoryBytes: 0, gpus: 0 }));
    for (const [job, { to }] of this.moves) credit(incoming[to.index]!, job);
    for (const queue of this.queues)
      for (const run of queue.pending) this.review(run, queue, incoming);
  }

  private review(run: ActiveRun, queue: ForeignQueue, incoming: readonly Tally[]): void {
    const { job } = run;
    if (run.stopping || job.pools.length < 2 || job.withdrawnFrom.length >= MOST_WITHDRAWALS)
      return;
    const waitedMs = queue.waitedMs(run);
    const to = waitedMs < IMMEDIATE_START_MS ? undefined : this.betterPool(run, queue, incoming);
    if (!to) {
      const afterMs = waitedMs < IMMEDIATE_START_MS ? IMMEDIATE_START_MS - waitedMs : LOOK_AGAIN_MS;
      this.wakeMs = Math.min(this.wakeMs, this.state.nowMs + afterMs);
      return;
    }
    credit(incoming[to.index]!, job);
    run.stopping = true;
    job.withdrawnFrom = [...job.withdrawnFrom, run.pool];
    const reason = `it was moved here after ${formatDuration(waitedMs)} in the queue of ${run.pool.label}`;
    this.moves.set(job, { run, to, reason });
    this.state.decisions.push({ type: 'withdraw', run });
  }

  private betterPool(
    run: ActiveRun,
    queue: ForeignQueue,
    incoming: readonly Tally[],
  ): PoolState | undefined {
    const { job, pool: from } = run;
    const leftMs = job.dueMs - this.state.nowMs;
    const remainingMs = queue.remainingMs(run);
    const stayMs = remainingMs + from.runMs(job);
    // A wait may prove twice as long as expected, unless a partner has promised the deadline.
    const isPromised = (queue.promisedChance(job, run.startMs) ?? 0) >= SAFE_CHANCE;
    const marginMs = isPromised ? 0 : Math.max(remainingMs, IMMEDIATE_START_MS);
    const stuck =
      queue.waitedMs(run) >= OVERDUE_FACTOR * run.expectedWaitMs || stayMs + marginMs > leftMs;
    // An expected wait may have been chosen to save money, so such a job moves only to a pool that costs no more.
    const isGain = (pool: PoolState) =>
      stuck
        ? pool.holdMs(job) < stayMs
        : pool.price <= run.price && pool.holdMs(job) + IMMEDIATE_START_MS < stayMs;
    const lateMs = (pool: PoolState) => Math.max(0, pool.holdMs(job) - leftMs);
    return job.pools
      .filter(
        (pool) => pool !== from && isGain(pool) && this.isOpen(job, pool, incoming[pool.index]!),
      )
      .sort(
        (a, b) => lateMs(a) - lateMs(b) || a.price - b.price || a.holdMs(job) - b.holdMs(job),
      )[0];
  }

  /** Whether the job could begin there now, beside those that are already on their way. */
  private isOpen(job: Entry, pool: PoolState, incoming: Tally): boolean {
    const together = { ...incoming, user: job.user };
    credit(together, job);
    const handover = { atMs: this.state.nowMs, freeCpus: pool.free.cpus - incoming.cpus };
    return (
      !job.withdrawnFrom.includes(pool) &&
      pool.hasRoomFor(together) &&
      pool.foreignWaitMs(job, handover) === 0 &&
      withinBudget(pool.expectedCost(job), job.budget) &&
      !this.round.whyNotNow(job, pool)
    );
  }
}
