import { singlePoolGrid, type Grid } from '../model/grid.ts';
import type { Workload } from '../model/workload.ts';
import { partitionGrid } from './partitions.ts';

/** The grid for a replay that is given none. */
export function loggedGrid(workload: Workload): Grid {
  return hasPartitions(workload) ? partitionGrid(workload.jobs) : loggedMachine(workload);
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
  }
  return singlePoolGrid({ name: 'machine', cpus: cpus ?? widest, gpus, features: [...features] });
}
