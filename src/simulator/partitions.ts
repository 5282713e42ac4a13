/** The grid that a log's partitions imply, and how their jobs are kept in them. */
import type { Grid, PoolSpec } from '../model/grid.ts';
import { groupBy } from '../model/group-by.ts';
import type { Partition, WorkloadJob } from '../model/workload.ts';

/** A site for each cluster and a pool for each partition, as large as its peak use. */
export function partitionGrid(jobs: readonly WorkloadJob[]): Grid {
  const byPartition = [...groupBy(jobs, (job) => job.partition!)];
  const byName = (a: { name: string }, b: { name: string }) => (a.name < b.name ? -1 : 1);
  const sites = [...groupBy(byPartition, ([{ cluster }]) => cluster)].map(([name, partitions]) => ({
    name,
    pools: partitions.map(([partition, own]) => poolFor(partition, own)).sort(byName),
  }));
  return { sites: sites.sort(byName) };
}

/** The pool for a partition. It has no memory limit, since many clusters record requests without enforcing them. */
function poolFor({ name, feature }: Partition, jobs: readonly WorkloadJob[]): PoolSpec {
  return {
    name,
    cpus: peakOf(jobs, (job) => job.cpus),
    gpus: peakOf(jobs, (job) => job.gpus ?? 0) || undefined,
    features: feature === undefined ? undefined : [feature],
  };
}

/** The most that was in use at once. A job with no recorded wait is taken to have had none. */
function peakOf(jobs: readonly WorkloadJob[], amountOf: (job: WorkloadJob) => number): number {
  const changes = new Map<number, number>();
  const change = (atMs: number, by: number) => changes.set(atMs, (changes.get(atMs) ?? 0) + by);
  for (const job of jobs) {
    const amount = amountOf(job);
    if (amount === 0) continue;
    const startMs = job.submitMs + (job.recordedWaitMs ?? 0);
    change(startMs, amount);
    change(startMs + job.runtimeMs, -amount);
  }
  let [used, peak] = [0, 0];
  for (const atMs of Float64Array.from(changes.keys()).sort()) {
    used += changes.get(atMs)!;
    peak = Math.max(peak, used);
  }
  return peak;
}

/** Restricts each job to the pools that list its partition as a feature. If none does, it may run anywhere. */
export function keptInPartitions(jobs: readonly WorkloadJob[], grid: Grid): readonly WorkloadJob[] {
  if (!jobs.some((job) => job.partition?.feature)) return jobs;
  const needs = new Map([...featuresOf(grid)].map((feature) => [feature, [feature]]));
  return jobs.map((job) => {
    const features = needs.get(job.partition?.feature ?? '');
    return features ? { ...job, features } : job;
  });
}

/** The features of the partitions for which the grid has no pool. */
export function partitionsNotIn(jobs: readonly WorkloadJob[], grid: Grid): string[] {
  const listed = featuresOf(grid);
  const wanted = new Set(jobs.flatMap((job) => job.partition?.feature ?? []));
  return [...wanted].filter((feature) => !listed.has(feature));
}

function featuresOf({ sites }: Grid): Set<string> {
  return new Set(sites.flatMap(({ pools }) => pools.flatMap((pool) => pool.features ?? [])));
}
