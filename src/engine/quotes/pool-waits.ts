/** What a quote says of the queues that are not ours. */
import type { JobSpec } from '../../model/job.ts';
import { fitsWithin } from '../../model/resources.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { Estimate } from '../forecast/estimate.ts';
import { handoverOf, predictorOf } from '../forecast/expected-run.ts';
import { estimateAhead } from '../forecast/queue-forecast.ts';
import type { Job, Policy, Pool, View } from '../policy.ts';
import { BOUND_CHANCE } from '../state/foreign-queue.ts';
import type { PoolState } from '../state/pool.ts';
import type { State } from '../state/state.ts';

/** The shorter limits that are tried, longest first. */
const ROUND_LIMITS_MS = [2880, 1440, 720, 480, 240, 120, 60, 30, 15, 10, 5, 2, 1].map(
  (minutes) => minutes * MINUTE_MS,
);
/** A request is not cut to less than this share, since the job could hardly do with it. */
const LEAST_SHARE = 1 / 16;
/** A start is much sooner if the wait is this many times shorter, and by at least this long. */
const MUCH_SOONER = { times: 3, byMs: MINUTE_MS };

/** A smaller request, and its usual wait. */
interface Sooner {
  readonly limitMs?: number;
  readonly cpus?: number;
  readonly usualMs: number;
}

export interface PoolWait {
  readonly pool: Pool;
  /** The median. */
  readonly usualMs: number;
  /** The wait that is enough 95% of the time. */
  readonly boundMs: number;
  readonly jobsLearnt: number;
  readonly isGuessing: boolean;
  /** The longest limit, and the most CPUs, with which the job would start much sooner. */
  readonly sooner: readonly Sooner[];
}

export function poolWaits(spec: JobSpec, state: State, view: View, policy: Policy): PoolWait[] {
  const job = state.draft(spec);
  if (!job.eligible.some((pool) => pool.foreign)) return [];
  const usual = estimateAhead([job], view, policy, predictorOf(policy));
  const cautious = estimateAhead([job], view, policy, (each) => each.estimateMs);
  const waitMs = (changes: Partial<JobSpec>, pool: PoolState, ahead: Estimate, chance: number) =>
    boundIn(
      pool,
      state.draft({ ...spec, ...changes, after: undefined }),
      ahead,
      chance,
      state.nowMs,
    );
  return job.eligible.flatMap((pool) => {
    if (!pool.foreign || !fitsWithin(job, pool.capacity)) return [];
    const { model } = pool.foreign;
    const { jobsLearnt, isGuessing } = model.evidenceFor(job);
    // What has been learnt of other sizes can mislead about one that has never been seen. A guess rests on room alone.
    const isKnown = ({ cpus = job.cpus, limitMs = job.limitMs }) =>
      isGuessing ||
      model.isFamiliar({ cpus: pool.heldBy(state.draft({ ...spec, cpus })).cpus, limitMs });
    const usualMs = waitMs({}, pool, usual, 0.5);
    const boundMs = Math.max(usualMs, waitMs({}, pool, cautious, BOUND_CHANCE));
    const firstSooner = (tried: readonly Omit<Sooner, 'usualMs'>[]) =>
      tried
        .filter(isKnown)
        .map((changes) => ({ ...changes, usualMs: waitMs(changes, pool, usual, 0.5) }))
        .find((other) => isMuchSooner(other.usualMs, usualMs)) ?? [];
    const sooner = [shorterLimits(job.limitMs), fewerCpus(job.cpus)].flatMap(firstSooner);
    return boundMs === Infinity ? [] : { pool, usualMs, boundMs, jobsLearnt, isGuessing, sooner };
  });
}

/** Counts from now, so it includes any time that the job waits here until our own jobs leave it room there. */
function boundIn(
  pool: PoolState,
  job: Job,
  ahead: Estimate,
  chance: number,
  nowMs: number,
): number {
  const expected = ahead.branchFor([job]).add(job, [pool]);
  if (!expected) return Infinity;
  const handover = handoverOf(expected);
  return handover.atMs - nowMs + pool.foreign!.withWaitsBefore(job, handover).boundMs(chance);
}

function isMuchSooner(waitMs: number, thanMs: number): boolean {
  return waitMs <= Math.min(thanMs / MUCH_SOONER.times, thanMs - MUCH_SOONER.byMs);
}

function shorterLimits(askedMs: number): { limitMs: number }[] {
  const leastMs = askedMs < Infinity ? LEAST_SHARE * askedMs : 0;
  return ROUND_LIMITS_MS.filter((ms) => ms < askedMs && ms >= leastMs).map((limitMs) => ({
    limitMs,
  }));
}

/** The powers of two below the request. */
function fewerCpus(asked: number): { cpus: number }[] {
  const tried = [];
  const least = Math.max(1, LEAST_SHARE * asked);
  for (let cpus = 2 ** (Math.ceil(Math.log2(asked)) - 1); cpus >= least; cpus /= 2)
    tried.push({ cpus });
  return tried;
}
