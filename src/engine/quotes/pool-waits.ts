/** What a quote says of the queues that are not ours. */
import type { JobSpec } from '../../model/job.ts';
import { fitsWithin } from '../../model/resources.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { Pool } from '../policy.ts';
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

export function poolWaits(spec: JobSpec, state: State): PoolWait[] {
  const job = state.draft(spec);
  return job.eligible.flatMap((pool) => {
    if (!pool.foreign || !fitsWithin(job, pool.capacity)) return [];
    const { model } = pool.foreign;
    const { jobsLearnt, isGuessing } = model.evidenceFor(job);
    // What has been learnt of other sizes can mislead about one that has never been seen. A guess rests on room alone.
    const isKnown = ({ cpus = job.cpus, limitMs = job.limitMs }) =>
      isGuessing || model.isFamiliar({ cpus, limitMs });
    const boundsOf = (changes: Partial<JobSpec>) => waitsOf({ ...spec, ...changes }, pool, state);
    const { usualMs, boundMs } = boundsOf({});
    const firstSooner = (tried: readonly Omit<Sooner, 'usualMs'>[]) =>
      tried
        .filter(isKnown)
        .map((changes) => ({ ...changes, usualMs: boundsOf(changes).usualMs }))
        .find((other) => isMuchSooner(other.usualMs, usualMs)) ?? [];
    const sooner = [shorterLimits(job.limitMs), fewerCpus(job.cpus)].flatMap(firstSooner);
    return { pool, usualMs, boundMs, jobsLearnt, isGuessing, sooner };
  });
}

/** Counts from now, so it includes any time that the job waits here until our own jobs leave it room there. */
function waitsOf(spec: JobSpec, pool: PoolState, state: State) {
  const job = state.draft(spec);
  const atMs = pool.firstRoom(job, state.nowMs)?.atMs ?? state.nowMs;
  const forecast = pool.foreign!.forecast(job, { atMs, freeCpus: pool.free.cpus });
  const boundMs = (chance: number) => Math.max(0, atMs - state.nowMs) + forecast.boundMs(chance);
  return { usualMs: boundMs(0.5), boundMs: boundMs(BOUND_CHANCE) };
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
