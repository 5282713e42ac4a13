/** This broker's grid, as a partner is shown it. */
import { MOST_WAITS, type PartnerReport } from '../../api/partner.ts';
import type { SiteStatus } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import type { Resources } from '../../model/resources.ts';
import { HOUR_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { isPool } from '../attempts/launch.ts';
import type { LentPool } from './lent-pools.ts';
import { span } from './news.ts';

/** The most waits reported of jobs that have begun, and likewise of jobs that have not. */
const WAITS_OF_A_KIND = MOST_WAITS / 2;
/** How much of a deep queue is read. */
const MOST_WAITING = 1000;

export function reportFor(
  lent: readonly LentPool[],
  sites: readonly SiteStatus[],
  { scheduler: { engine }, fleet, store, clock }: BrokerParts,
): Omit<PartnerReport, 'seesProbe'> {
  const nowMs = clock.now();
  const queues = queuesOf(engine, store.waitingIds(MOST_WAITING), nowMs);
  const recent = store.attempts.recentWaits(nowMs - HOUR_MS, WAITS_OF_A_KIND);
  const byLabel = new Map(engine.pools.map((pool) => [keyOf(pool.site, pool), pool]));
  const total = { cpus: 0, busyCpus: 0, price: 0 };
  const pools = lent.map(({ name, site, spec }) => {
    const pool = byLabel.get(keyOf(site, spec));
    const load = sites.find((status) => status.name === site.name)?.load ?? 0;
    const usedCpus = pool ? pool.capacity.cpus - pool.free.cpus : 0;
    total.cpus += spec.cpus;
    total.busyCpus += Math.max(load * spec.cpus, usedCpus);
    const price = site.price ?? 0;
    total.price = Math.max(total.price, price);
    // A pool whose site is drained or not up has no capacity.
    if (!pool?.capacity.cpus) return { ...withLargestNode(spec), name, price };
    const own = queues[pool.index]!;
    const foreign = fleet.waits(site.name)?.model(spec.name);
    const waitsMs = [
      ...own.waitsMs,
      ...recent.filter((wait) => isPool(wait, pool)).map(({ waitMs }) => waitMs),
      ...(foreign?.recentWaitsMs ?? []).map((waitMs) => span(0, waitMs)),
    ].slice(0, MOST_WAITS);
    const idleCpus = Math.max(
      0,
      Math.min(own.idleCpus, Math.floor(foreign?.spareCpus ?? Infinity)),
    );
    return { ...withLargestNode(spec), name, price, queue: { idleCpus, waitsMs } };
  });
  const load = Math.min(1, total.busyCpus / (total.cpus || 1));
  return { load, price: total.price, pools, honoursNodes: true };
}

/** A broker of an earlier release knows only `node`, and forwards no job that is larger. */
function withLargestNode(pool: PoolSpec): PoolSpec {
  const { nodeShapes: shapes } = pool;
  if (!shapes?.length) return pool;
  const most = (name: keyof Resources) => Math.max(...shapes.map((shape) => shape[name] ?? 0));
  return {
    ...pool,
    node: { cpus: most('cpus'), memoryBytes: most('memoryBytes') || undefined, gpus: most('gpus') },
  };
}

const keyOf = (site: SiteSpec, pool: { name: string }) => JSON.stringify([site.name, pool.name]);

/** Each pool's idle CPUs and waits, by index. A waiting job counts against the first of its pools with idle CPUs. */
function queuesOf(engine: Engine, waitingIds: readonly string[], nowMs: number) {
  const queues = engine.pools.map(({ free }) => ({ idleCpus: free.cpus, waitsMs: [] as number[] }));
  for (const job of waitingIds.flatMap((id) => engine.job(id) ?? [])) {
    if (job.phase === 'held') continue;
    const candidates = job.pools.map(({ index }) => queues[index]!);
    const spare = candidates.find(({ idleCpus }) => idleCpus > 0);
    if (spare) spare.idleCpus -= job.pools[candidates.indexOf(spare)]!.heldBy(job).cpus;
    for (const { waitsMs } of candidates)
      if (waitsMs.length < WAITS_OF_A_KIND) waitsMs.push(span(job.submitMs, nowMs));
  }
  return queues;
}
