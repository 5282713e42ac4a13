import type { Engine, Recovered } from '../../engine/engine.ts';
import type { Pool, Refusal } from '../../engine/policy.ts';
import type { Grid } from '../../model/grid.ts';
import type { FinalState } from '../../model/job.ts';
import { seatOf } from '../../sites/series.ts';
import type { Access, Circumstances } from '../access/access.ts';
import { isPool } from '../attempts/launch.ts';
import { dependencyFailed } from '../attempts/outcome.ts';
import { specOf } from '../submission/specs.ts';
import {
  waitsAtSite,
  type Attempted,
  type AttemptRecord,
  type JobRecord,
  type PoolName,
} from '../store/records.ts';
import type { Store } from '../store/store.ts';

interface Context {
  readonly engine: Engine;
  readonly store: Store;
  readonly access: Access;
  readonly nowMs: number;
  /** Records that a queued job can never run. */
  readonly end: (id: string, state: FinalState, reason: string) => void;
  /** Whether a job or an array has been dropped, though the store may not say so yet. */
  readonly isDropped?: (id: string) => boolean;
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

export function dependencyStatus(
  after: readonly string[],
  { store, isDropped }: Pick<Context, 'store' | 'isDropped'>,
): DependencyStatus {
  const open = store.progressOf(after);
  return {
    awaited: open.map(({ id }) => id),
    failed: open.find(({ id, fellShort }) => fellShort || isDropped?.(id))?.id,
  };
}

/** Each job as the engine takes it, and any dependency of it that has failed. */
function* withSpecs(jobs: Iterable<JobRecord>, context: Context) {
  let shared: Shared | undefined;
  for (const job of jobs) {
    const { submissionId } = job;
    if (shared?.submissionId !== submissionId) {
      const circumstances = context.access.circumstances(job);
      shared = { submissionId, circumstances, ...dependencyStatus(job.after, context) };
    }
    yield { job, spec: specOf(job, shared.circumstances, shared.awaited), failed: shared.failed };
  }
}

/** Hands queued jobs to the engine, in order, and ends those that can never run. */
export function admit(
  jobs: Iterable<JobRecord>,
  how: 'arrived' | 'recovered',
  context: Context,
): void {
  const { engine, end, nowMs } = context;
  for (const { job, spec, failed } of withSpecs(jobs, context)) {
    if (failed !== undefined) {
      end(job.id, 'cancelled', dependencyFailed(failed));
      continue;
    }
    const refusal =
      how === 'arrived'
        ? engine.onArrival(spec, nowMs)
        : engine.onRecovered(spec, commitmentsTo(job, engine), nowMs);
    if (refusal) end(job.id, 'rejected', fitsNoPool(refusal));
  }
}

/** Tells the engine that the records of queued jobs have changed, and ends those that now fit no pool. */
export function readmitQueued(jobs: readonly JobRecord[], context: Context): void {
  const { engine, end, nowMs } = context;
  // One whose dependency has failed is about to be dropped.
  const changes = [...withSpecs(jobs, context)]
    .filter(({ failed }) => failed === undefined)
    .map(({ job, spec }) => ({
      spec,
      kept: commitmentsTo(job, engine),
    }));
  const refusals = engine.onChanged(changes, nowMs);
  for (const [id, refusal] of refusals) {
    // It may have been dropped with one before it.
    if (!engine.job(id)) continue;
    engine.onEnd(id, 'rejected', nowMs);
    end(id, 'rejected', fitsNoPool(refusal));
  }
}

/** A new engine with all the unfinished jobs, and the attempts that are out at sites. */
export function restoreEngine(
  grid: Grid,
  create: (grid: Grid) => Engine,
  rest: Omit<Context, 'engine'>,
): { engine: Engine; out: AttemptRecord[] } {
  const { store } = rest;
  const running = store
    .jobs({ state: 'running' })
    .map((job) => ({ job, attempt: store.attempts.latest(job)! }));
  const out = running.map(({ attempt }) => attempt);
  const engine = create(withRetiredPools(grid, out));
  const context = { ...rest, engine };
  readmitRunning(running, context);
  admit(store.eachJob({ state: 'queued', admitted: true }), 'recovered', context);
  return { engine, out };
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

/** Tells a new engine of the jobs that are out at sites. */
function readmitRunning(out: readonly Attempted[], context: Context): void {
  const jobIds = new Map(out.map(({ attempt }) => [attempt.tag, attempt.jobId]));
  for (const each of out) if (each.job.phase !== 'following') readmit(each, undefined, context);
  for (const each of out.filter(({ job }) => job.phase === 'following'))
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
    pending: waitsAtSite(job),
  };
  const spec = specOf(job, access.circumstances(job));
  engine.onRecovered(spec, { run, leaderId, ...commitmentsTo(job, engine) }, nowMs);
  if (job.phase === 'delivering') engine.onRelease(job.id, nowMs);
}

function poolNamed(name: PoolName, engine: Engine): Pool | undefined {
  return engine.pools.find((pool) => isPool(name, pool));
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
function withRetiredPools(grid: Grid, inUse: readonly PoolName[]): Grid {
  const sites = grid.sites.map((site) => ({ ...site, pools: [...site.pools] }));
  for (const { site: name, pool } of inUse) {
    if (!sites.some((site) => site.name === name)) sites.push({ name, pools: [] });
    const { pools } = sites.find((site) => site.name === name)!;
    if (!pools.some((spec) => spec.name === pool)) pools.push({ name: pool, cpus: 0 });
  }
  return { sites };
}
