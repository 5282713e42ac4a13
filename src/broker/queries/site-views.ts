import type { SiteStatus } from '../../api/schemas.ts';
import type { Pool } from '../../engine/policy.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { gpuTypesOf, shapesOf } from '../../model/nodes.ts';
import { credit } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { listSome } from '../../model/words.ts';
import { kindName } from '../../sites/kinds.ts';
import type { SiteReport } from '../../sites/site.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { isoOrNull } from './job-views.ts';

export function siteStatuses(caller: Caller, parts: BrokerParts): SiteStatus[] {
  const { scheduler, fleet, access, store } = parts;
  const here = { load: parts.localLoad(), nowMs: parts.clock.now() };
  const open = new Set(access.openSites(caller));
  const drained = store.sites.drained();
  // A pool of no size has left the grid, and is kept only until its jobs end.
  const pools = groupBy(
    scheduler.engine.pools.filter(({ size }) => size.cpus > 0),
    ({ site }) => site.name,
  );
  return fleet.grid.sites.map((site) => {
    const health = fleet.health(site.name);
    const fault = fleet.faults.at(site.name);
    const waits = fleet.waits(site.name);
    const state = health?.state ?? 'up';
    return {
      name: site.name,
      kind: kindName(site),
      state: fault && state === 'up' ? 'faulty' : state,
      draining: drained.has(site.name),
      open: open.has(site),
      load: health ? (health.report?.load ?? null) : here.load,
      reportedAt: isoOrNull(health ? health.reportedMs : here.nowMs),
      problem: health?.problem ?? fault?.problem ?? closedPools(site, health?.report) ?? null,
      price: site.price ?? 0,
      history: waits?.note ?? null,
      pools: (pools.get(site.name) ?? []).map((pool) => ({
        ...poolStatus(pool),
        waits: waits?.progress(pool.name) ?? null,
      })),
    };
  });
}

function closedPools({ pools }: SiteSpec, report: SiteReport | undefined): string | undefined {
  const queues = report?.queues;
  const closed = queues ? pools.map(({ name }) => name).filter((name) => !queues[name]) : [];
  return closed.length > 0
    ? `down or drained there, and taking no jobs: ${listSome(closed)}`
    : undefined;
}

function poolStatus(pool: Pool): Omit<SiteStatus['pools'][number], 'waits'> {
  const spec = pool.site.pools.find(({ name }) => name === pool.name)!;
  const runs = [...pool.running];
  const used = { cpus: 0, memoryBytes: 0, gpus: 0 };
  for (const run of runs) credit(used, run.held);
  return {
    name: pool.name,
    speed: pool.speed,
    features: [...(spec.features ?? [])],
    cpus: spec.cpus,
    usedCpus: used.cpus,
    memoryBytes: spec.memoryBytes ?? null,
    usedMemoryBytes: used.memoryBytes,
    gpus: spec.gpus ?? 0,
    usedGpus: used.gpus,
    gpuTypes: gpuTypesOf(spec),
    nodes: totalOf(shapesOf(spec), ({ count }) => count),
    wholeNodes: spec.wholeNodes ?? false,
    runningJobs: runs.length,
    assignedJobs: pool.assigned.size,
  };
}
