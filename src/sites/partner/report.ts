import type { PartnerReport } from '../../api/partner.ts';
import type { PoolSpec } from '../../model/grid.ts';
import type { ListedJob, QueueReport } from '../../model/reports.ts';
import type { SiteReport } from '../site.ts';

/** Converts a partner's report. A `listed` pool that the partner lacks stands for any of its pools, so it gets the idlest queue. */
export function siteReport(
  { pools: reported, honoursNodes, ...site }: PartnerReport,
  listed: readonly PoolSpec[],
  ours: ReadonlyMap<string, readonly ListedJob[]>,
): SiteReport {
  const pools: PoolSpec[] = [];
  const queues: Record<string, QueueReport> = {};
  for (const { queue, ...pool } of reported) {
    pools.push(honoursNodes ? pool : { ...pool, totalsOnly: true });
    if (!queue) continue;
    const idleCpus = Math.min(queue.idleCpus, pool.cpus);
    queues[pool.name] = { ...queue, idleCpus, jobs: ours.get(pool.name) ?? [], hidesOthers: true };
  }
  const [idlest] = Object.values(queues).sort((a, b) => b.idleCpus - a.idleCpus);
  for (const { name } of listed)
    if (idlest && !reported.some((pool) => pool.name === name))
      queues[name] = { ...idlest, jobs: ours.get(name) ?? [] };
  return { ...site, pools, queues };
}
