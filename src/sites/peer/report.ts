import type { PartnerReport } from '../../api/partner.ts';
import type { PoolSpec } from '../../model/grid.ts';
import type { QueueReport } from '../../model/reports.ts';
import type { SiteReport } from '../site.ts';

export function siteReport({ pools: told, ...site }: PartnerReport): SiteReport {
  const pools: PoolSpec[] = [];
  const queues: Record<string, QueueReport> = {};
  for (const { queue, ...pool } of told) {
    pools.push(pool);
    if (queue) queues[pool.name] = { ...queue, idleCpus: Math.min(queue.idleCpus, pool.cpus) };
  }
  return { ...site, pools, queues };
}
