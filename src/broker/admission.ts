import type { Engine, Recovered } from '../engine/engine.ts';
import type { Pool, Refusal } from '../engine/policy.ts';
import { thawed } from '../model/frozen-list.ts';
import type { Grid } from '../model/grid.ts';
import { isFinal, type FinalState } from '../model/job.ts';
import { isFollower, seatOf } from '../sites/series.ts';
import type { Access, Circumstances } from './access.ts';
import { isPool } from './launch.ts';
import { dependencyFailed } from './outcome.ts';
import { specOf } from './specs.ts';
import type { Attempted, JobRecord, PoolName } from './store/records.ts';
import type { Store } from './store/store.ts';

interface Context {
  readonly engine: Engine;
  readonly store: Store;
  readonly access: Access;
  readonly nowMs: number;
}

export interface DependencyStatus {
  readonly awaited: readonly string[];
  /** The first dependency that ended without completing. */
  readonly failed: string | undefined;
}

/** What the tasks of an array have in common. */
interface Shared extends DependencyStatus {
  readonly submissionId: number;
  readonly circumstances: Circumstances;
}

export function dependencyStatus(after: readonly string[], store: Store): DependencyStatus {
  const open = after
    .map((id) => ({ id, states: store.states(id).filter((state) => state !== 'completed') }))
    .filter(({ states }) => states.length > 0);
  return {
    awaited: open.map(({ id }) => id),
    failed: open.find(({ states }) => states.some(isFinal))?.id,
  };
}

/** Hands queued jobs to the engine, in order, and ends those that can never run. */
export function admit(
  jobs: Iterable<JobRecord>,
  how: 'arrived' | 'recovered',
  { engine, store, access, nowMs }: Context,
): void {
  let shared: Shared | undefined;
  for (const job of jobs) {
    const { submissionId } = job;
    if (shared?.submissionId !== submissionId) {
      const circumstances = access.circumstances(job);
      shared = { submissionId, circumstances, ...dependencyStatus(job.after, store) };
    }
    if (shared.failed !== undefined) {
      endUnrun(job.id, 'cancelled', dependencyFailed(shared.failed), store, nowMs);
      continue;
    }
    const spec = specOf(job, shared.circumstances, shared.awaited);
    const refusal =
      how === 'arrived'
        ? engine.onArrival(spec, nowMs)
        : engine.onRecovered(spec, commitmentsTo(job, engine), nowMs);
    if (refusal) endUnrun(job.id, 'rejected', fitsNoPool(refusal), store, nowMs);
  }
}

/** For a job that has come back to the queue from a site: ends it if the grid has changed too much. */
export function rejectIfStranded(
  id: string,
  { engine, store }: Pick<Context, 'engine' | 'store'>,
  nowMs: number,
): void {
  const refusal = engine.whyStranded(id);
  if (!refusal) return;
  engine.onEnd(id, 'rejected', nowMs);
  endUnrun(id, 'rejected', fitsNoPool(refusal), store, nowMs);
}

function fitsNoPool({ reason }: Refusal): string {
  return `it fits no pool of the present grid (${reason})`;
}

function commitmentsTo({ promise, reservation: held }: JobRecord, engine: Engine): Recovered {
  return {
    promise: promise ?? undefined,
    reservation: held ? { pool: poolNamed(held, engine), startMs: held.startMs } : undefined,
  };
}

/** Whether the job is a follower of which there is no news yet. */
export function waitsInSeries({ job, attempt }: Attempted): boolean {
  return job.pending !== null && isFollower(attempt.tag);
}

/** Tells a new engine of the jobs that are out at sites. */
export function readmitRunning(out: readonly Attempted[], context: Context): void {
  const jobIds = new Map(out.map(({ attempt }) => [attempt.tag, attempt.jobId]));
  for (const each of out) if (!waitsInSeries(each)) readmit(each, undefined, context);
  for (const each of out.filter(waitsInSeries))
    readmit(each, jobIds.get(seatOf(each.attempt.tag).leader), context);
}

function readmit(
  { job, attempt }: Attempted,
  leaderId: string | undefined,
  { engine, access, nowMs }: Context,
): void {
  const pool = poolNamed(attempt, engine)!;
  const run = {
    pool,
    startMs: attempt.startedMs,
    price: attempt.price,
    pending: job.pending !== null,
  };
  const spec = specOf(job, access.circumstances(job));
  engine.onRecovered(spec, { run, leaderId, ...commitmentsTo(job, engine) }, nowMs);
}

function poolNamed(name: PoolName, engine: Engine): Pool | undefined {
  return thawed(engine.pools).find((pool) => isPool(name, pool));
}

export function endUnrun(
  id: string,
  state: FinalState,
  reason: string,
  store: Store,
  nowMs: number,
): void {
  store.updateJob(id, { state, reason, finishedMs: nowMs, reservation: null });
}

/** Keeps pools that have left the grid but still run jobs. With no CPUs, they get no new ones. */
export function withRetiredPools(grid: Grid, inUse: readonly PoolName[]): Grid {
  const sites = grid.sites.map((site) => ({ ...site, pools: [...site.pools] }));
  for (const { site: name, pool } of inUse) {
    if (!sites.some((site) => site.name === name)) sites.push({ name, pools: [] });
    const { pools } = sites.find((site) => site.name === name)!;
    if (!pools.some((spec) => spec.name === pool)) pools.push({ name: pool, cpus: 0 });
  }
  return { sites };
}
