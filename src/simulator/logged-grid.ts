import { singlePoolGrid, type Grid, type SiteSpec } from '../model/grid.ts';
import type { Workload } from '../model/workload.ts';
import { partitionGrid } from './partitions.ts';

/** The grid for a replay that is given none. */
export function loggedGrid(workload: Workload): Grid {
  return hasPartitions(workload) ? partitionGrid(workload.jobs) : loggedMachine(workload);
}

/** A site that has a background and lists no pools gets those that the log describes. */
export function withLoggedPools(site: SiteSpec): SiteSpec {
  if (typeof site.background !== 'object' || site.pools.length > 0) return site;
  const { sites } = loggedGrid(site.background);
  // Two clusters of one log may have partitions of the same name.
  const pools = sites.flatMap(({ name, pools }) =>
    sites.length === 1 ? pools : pools.map((pool) => ({ ...pool, name: `${name}-${pool.name}` })),
  );
  return { ...site, pools };
}

export function hasPartitions({ jobs }: Workload): boolean {
  return jobs.length > 0 && jobs.every((job) => job.partition);
}

/** The machine that a log describes. Where it states no size, the smallest that fits every job. */
export function loggedMachine({ jobs, cpus }: Workload): Grid {
  let [widest, gpus] = [1, 0];
  const features = new Set<string>();
  for (const job of jobs) {
    widest = Math.max(widest, job.cpus);
    gpus = Math.max(gpus, job.gpus ?? 0);
    job.features?.forEach((feature) => features.add(feature));
    if (job.gpuType !== undefined) features.add(job.gpuType);
  }
  return singlePoolGrid({ name: 'machine', cpus: cpus ?? widest, gpus, features: [...features] });
}
