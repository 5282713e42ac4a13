/** A site and its jobs, as the cluster's own scheduler is given them. */
import type { Run } from '../../engine/policy.ts';
import { asPoolState } from '../../engine/state/pool.ts';
import type { Grid, SiteSpec } from '../../model/grid.ts';
import type { JobSpec } from '../../model/job.ts';
import { OWN_USER } from '../../model/reports.ts';
import type { Workload, WorkloadJob } from '../../model/workload.ts';
import { keptInPartitions } from '../partitions.ts';

/**
 * Each pool is a site of its own, so that a job can ask for it by name. It has no speed, since the log's run
 * times were measured on this cluster, and our limits come already stretched.
 */
export function clusterGrid({ pools }: SiteSpec): Grid {
  return { sites: pools.map((pool) => ({ name: pool.name, pools: [{ ...pool, speed: 1 }] })) };
}

/** Where our workload has dates, and begins within a background's, that log is moved so that the dates agree. */
export function alignedByDate({ sites }: Grid, { originMs }: Workload): Grid {
  const aligned = (site: SiteSpec): SiteSpec => {
    const log = site.background;
    if (typeof log !== 'object' || log.originMs === undefined || originMs === undefined)
      return site;
    const leadMs = originMs - log.originMs;
    if (leadMs <= 0 || log.jobs.every(({ submitMs }) => submitMs < leadMs)) return site;
    const jobs = log.jobs.map((job) => ({ ...job, submitMs: job.submitMs - leadMs }));
    return { ...site, background: { ...log, jobs, originMs } };
  };
  return { sites: sites.map(aligned) };
}

/** What a batch system knows of each job, which leaves out such things as deadlines and budgets. */
export function othersJobs(log: readonly WorkloadJob[], grid: Grid): WorkloadJob[] {
  const pools = new Set(grid.sites.map(({ name }) => name));
  return keptInPartitions(log, grid).map((job) => {
    const { name, feature } = job.partition ?? {};
    const isKept = feature !== undefined && job.features?.includes(feature);
    return {
      id: job.id,
      // The prefix keeps every name, and the lack of one, apart from `OWN_USER`.
      user: `other ${job.user ?? ''}`,
      submitMs: job.submitMs,
      runtimeMs: job.runtimeMs,
      limitMs: job.limitMs,
      cpus: job.cpus,
      memoryBytes: job.memoryBytes,
      gpus: job.gpus,
      nodes: job.nodes,
      features: job.features,
      priority: job.priority,
      after: job.after,
      site: !isKept && name !== undefined && pools.has(name) ? name : undefined,
    };
  });
}

/** Our job as it is submitted there. Its priority counts only in our own queue. */
export function ownJob(id: string, { job, pool, allowedMs }: Run, nowMs: number): JobSpec {
  return {
    id,
    user: OWN_USER,
    submitMs: nowMs,
    limitMs: allowedMs,
    cpus: job.cpus,
    memoryBytes: job.memoryBytes,
    gpus: job.gpus,
    ...asPoolState(pool).fitOf(job)?.request.asked,
    site: pool.name,
  };
}
