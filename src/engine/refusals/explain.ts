import { isCleanup, kindOfDependency } from '../../model/dependencies.ts';
import { formatDuration } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import type { Entry } from '../state/entry.ts';
import { notYet, whyIneligible } from './filters.ts';
import type { Policy, Pool, Rationale, Refusal } from '../policy.ts';
import type { PoolState } from '../state/pool.ts';
import type { CheckedRound } from '../state/round.ts';
import type { State } from '../state/state.ts';

export interface Explanation {
  /** One plain sentence, without the policy's own account. */
  readonly summary: string;
  readonly reason: string;
  readonly pools: readonly PoolVerdict[];
}

export interface PoolVerdict {
  readonly pool: Pool;
  readonly refusal: Refusal | undefined;
  readonly score: number | undefined;
}

/** Why a job is waiting or running where it is, with each pool's refusal and score. */
export function explain(
  job: Entry,
  state: State,
  round: CheckedRound,
  policy: Policy,
): Explanation {
  const rationale = job.run
    ? job.run.rationale
    : job.phase === 'held'
      ? undefined
      : (job.assignment?.options ?? policy.explain?.(job, round));
  const situation = situationOf(job, state);
  const pools = state.pools.map((pool) => ({
    pool,
    refusal: job.run
      ? whyIneligible(job, pool)
      : (round.whyNotNow(job, pool) ?? whyQueuedAtSite(job, pool, state.nowMs)),
    score: scoreOf(pool, rationale),
  }));
  const isInQueue = !job.run && !job.leader && !job.reservation && job.phase !== 'held';
  return {
    summary: isInQueue ? `${obstacleOf(job, pools)}, and it is ${situation}` : `it is ${situation}`,
    reason: [situation, rationale?.reason].filter(Boolean).join('; '),
    pools,
  };
}

/** What keeps a job in the queue from starting now. */
function obstacleOf({ assignment }: Entry, verdicts: readonly PoolVerdict[]): string {
  const possible = verdicts.filter(
    ({ pool, refusal }) => (refusal?.temporary ?? true) && pool === (assignment?.pool ?? pool),
  );
  const free = possible.find(({ refusal }) => !refusal);
  if (free) return `${free.pool.label} has room, but the policy has not given it its turn`;
  const [first, ...others] = possible;
  if (!first?.refusal) return 'no pool can take it at present';
  const { pool, refusal } = first;
  return others.length === 0
    ? `it cannot start in ${pool.label} yet (${refusal.reason})`
    : `none of its ${possible.length} pools can start it yet (in ${pool.label}, ${refusal.reason})`;
}

/** Our own jobs may leave room in a cluster that other people's jobs fill. */
function whyQueuedAtSite(job: Entry, pool: PoolState, nowMs: number): Refusal | undefined {
  const waitMs = pool.foreignWaitMs(job);
  if (waitMs === 0) return undefined;
  const wait = `it would wait about ${formatDuration(waitMs)} in the site's own queue`;
  return notYet('room', [wait, pool.ruleInTheWay(job, nowMs)].filter(Boolean).join(': '));
}

function scoreOf(pool: Pool, rationale: Rationale | undefined): number | undefined {
  const score = rationale?.scores?.get(pool);
  return Number.isFinite(score) ? score : undefined;
}

function situationOf(job: Entry, state: State): string {
  if (job.run?.pending) {
    const { pool, startMs, stopping } = job.run;
    const next = stopping
      ? 'being taken back'
      : `expected to begin in about ${formatDuration(pool.beginMs(job.run) - state.nowMs)}`;
    return `pending in the queue of ${pool.label} for ${formatDuration(state.nowMs - startMs)}, and ${next}`;
  }
  if (job.run) return `running in ${job.run.pool.label}`;
  if (job.leader) return `about to follow job ${job.leader.job.id} in ${job.leader.pool.label}`;
  if (job.hold) return 'held until it is released';
  if (job.phase === 'held') {
    const awaited = state.dependencies.awaitedIds(job);
    const takesAnyEnd = awaited.some((id) => isCleanup(kindOfDependency(job, id)));
    return awaited.length > 0
      ? `waiting for job ${listSome(awaited)} to ${takesAnyEnd ? 'end' : 'complete'}`
      : `waiting for its turn: its array runs ${job.array?.maxRunning ?? 0} at a time`;
  }
  if (job.reservation) {
    // The reservation's present start is left out, since the policy may move it. The forecast allows for that.
    const bound = job.promise?.kind === 'firm' ? ' within its deadline' : '';
    return `reserved in ${job.reservation.pool.label}, at a time that may move${bound}`;
  }
  const queue = job.assignment?.pool.assigned ?? state.queue;
  const whose = job.assignment ? `the queue of ${job.assignment.pool.label}` : 'the queue';
  return `number ${queue.snapshot().indexOf(job) + 1} of ${queue.size} in ${whose}`;
}
