/** Builds an engine from the store, as after a restart. Nothing here writes. */
import { Engine } from '../../engine/engine.ts';
import type { Policy } from '../../engine/policy.ts';
import type { Overheads } from '../../model/overheads.ts';
import type { Grid } from '../../model/grid.ts';
import type { Json } from '../../model/json.ts';
import { seatOf } from '../../sites/series.ts';
import { poolNamed } from '../attempts/launch.ts';
import { specOf } from '../engine-specs.ts';
import {
  waitsAtSite,
  type Attempted,
  type AttemptRecord,
  type PoolName,
} from '../store/records.ts';
import type { QueuedEnd } from '../store/store.ts';
import { admit, commitmentsTo, type AdmissionContext } from './admission.ts';
import type { KnownDrops } from './dependency-status.ts';

interface Sources extends Pick<AdmissionContext, 'store' | 'access' | 'nowMs'> {
  readonly grid: Grid;
  /** A new instance. */
  readonly policy: Policy;
  readonly policyState: Json | undefined;
  readonly overheads: Overheads;
}

export interface Restored {
  readonly engine: Engine;
  /** The attempts that are at sites. */
  readonly running: readonly AttemptRecord[];
  /** The queued jobs that can no longer run. */
  readonly ended: readonly { id: string; state: QueuedEnd; reason: string }[];
  readonly drops: KnownDrops;
}

export function restoreEngine(sources: Sources): Restored {
  const { store, grid, policy, policyState, overheads } = sources;
  if (policyState !== undefined) policy.restore?.(policyState);
  const atSites = store
    .jobs({ state: 'running' })
    .map((job) => ({ job, attempt: store.attempts.latest(job)! }));
  const running = atSites.map(({ attempt }) => attempt);
  const engine = new Engine(withRetiredPools(grid, running), policy, overheads);
  const ended: Restored['ended'][number][] = [];
  const results = new Map<string, 'failed' | 'skipped'>();
  const context: AdmissionContext = {
    ...sources,
    engine,
    end(id, state, reason) {
      ended.push({ id, state, reason });
      for (const name of [id, id.split('.')[0]!])
        if (results.get(name) !== 'failed')
          results.set(name, state === 'skipped' ? state : 'failed');
    },
    drops: { resultOf: (id) => results.get(id) },
  };
  readmitRunning(atSites, context);
  admit(store.eachJob({ state: 'queued', admitted: true }), 'recovered', context);
  return { engine, running, ended, drops: context.drops };
}

/** Gives the engine the jobs that are at sites. The followers in a series go last, because each needs its leader. */
function readmitRunning(
  atSites: readonly Attempted[],
  { engine, access, nowMs }: AdmissionContext,
) {
  const jobIds = new Map(atSites.map(({ attempt }) => [attempt.tag, attempt.jobId]));
  const follows = ({ job }: Attempted) => Number(job.phase === 'following');
  for (const { job, attempt } of atSites.toSorted((a, b) => follows(a) - follows(b))) {
    const { startedMs: startMs, price, tag } = attempt;
    const run = { pool: poolNamed(attempt, engine)!, startMs, price, pending: waitsAtSite(job) };
    const leaderId = job.phase === 'following' ? jobIds.get(seatOf(tag).leader) : undefined;
    const recovered = { run, leaderId, ...commitmentsTo(job, engine) };
    engine.onRecovered(specOf(job, access.of(job)), recovered, nowMs);
    if (job.phase === 'delivering') engine.onRelease(job.id, nowMs);
  }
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
