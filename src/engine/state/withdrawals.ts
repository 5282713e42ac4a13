import { leastBy } from '../../methods/least.ts';
import { credit, type Tally } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import type { ActiveRun, Entry } from './entry.ts';
import { SAFE_CHANCE } from '../forecast/expected-run.ts';
import { withinBudget } from '../refusals/filters.ts';
import { IMMEDIATE_START_MS } from '../waits/bins.ts';
import { BOUND_CHANCE, queuedMs, type ForeignQueue } from './foreign-queue.ts';
import type { PoolState } from './pool.ts';
import type { CheckedRound } from './round.ts';
import type { State } from './state.ts';

/** A run gives up its place only for a queue where it has this chance of ending sooner than it usually would. */
const MOVED_CHANCE = 0.8;
/** Or for one that leaves at most this share of the risk to its deadline. */
const RISK_LEFT = 0.5;
/** The most withdrawals for one job, since each loses it a place in a queue. */
const MOST_WITHDRAWALS = 3;
/** If nothing else causes a round, one is asked for when a run has waited this much longer. */
const LOOK_AGAIN = { share: 0.05, leastMs: 10 * SECOND_MS };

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
    for (const [job, { to }] of this.moves) credit(incoming[to.index]!, to.heldBy(job));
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
      const laterMs = Math.max(LOOK_AGAIN.leastMs, Math.ceil(LOOK_AGAIN.share * waitedMs));
      const afterMs = waitedMs < IMMEDIATE_START_MS ? IMMEDIATE_START_MS - waitedMs : laterMs;
      this.wakeMs = Math.min(this.wakeMs, this.state.nowMs + afterMs);
      return;
    }
    credit(incoming[to.index]!, to.heldBy(job));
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
    const { nowMs } = this.state;
    const leftMs = job.dueMs - nowMs;
    const remaining = queue.remaining(run);
    const stayMs = remaining.boundMs(0.5) + from.runMs(job);
    const stayChance =
      queue.promisedChance(job, run.startMs) ?? remaining.chanceWithin(leftMs - from.runMs(job));
    const isStuck = queue.isOverdue(run) || stayChance < BOUND_CHANCE;
    const options = job.pools
      .filter((pool) => pool !== from && this.isOpen(job, pool, incoming[pool.index]!))
      .map((pool) => {
        const handover = { atMs: nowMs, freeCpus: pool.free.cpus - incoming[pool.index]!.cpus };
        const wait = pool.foreign?.forecast(job, handover);
        const endMs = (wait ? queuedMs(wait, MOVED_CHANCE) : 0) + pool.holdMs(job);
        return { pool, endMs, chance: pool.chanceWithin(job, leftMs - pool.holdMs(job), handover) };
      });
    const gains = options.filter(({ pool, endMs, chance }) => {
      if (1 - chance < RISK_LEFT * (1 - stayChance) && isStuck) return true;
      if (chance < Math.min(stayChance, SAFE_CHANCE)) return false;
      // An expected wait may have been chosen to save money, so such a job moves only to a pool that costs no more.
      return isStuck
        ? endMs < stayMs
        : pool.price <= run.price && endMs + IMMEDIATE_START_MS < stayMs;
    });
    return leastBy(gains, ({ pool, endMs, chance }) => [
      -Math.min(chance, SAFE_CHANCE),
      Math.max(0, endMs - leftMs),
      pool.price,
      endMs,
    ])?.pool;
  }

  /** Whether the job could be started there now, beside those that are already on their way. */
  private isOpen(job: Entry, pool: PoolState, incoming: Tally): boolean {
    const together = { ...incoming };
    credit(together, pool.heldBy(job));
    return (
      !job.withdrawnFrom.includes(pool) &&
      pool.roomFor(together) !== undefined &&
      this.fitsQuotas(job, pool) &&
      withinBudget(pool.expectedCost(job), job.budget) &&
      !this.round.whyNotNow(job, pool)
    );
  }

  private fitsQuotas(job: Entry, pool: PoolState): boolean {
    return pool.drawsOf(job).every(({ quota, amount }) => {
      const incoming = [...this.moves].flatMap(([other, { to }]) => to.drawsOf(other));
      const taken = totalOf(incoming, (draw) => (draw.quota.id === quota.id ? draw.amount : 0));
      return amount + taken <= pool.quotaUse.left(quota);
    });
  }
}
