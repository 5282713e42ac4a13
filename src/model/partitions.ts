import type { ListedJob } from './reports.ts';

/** So many of a pool's latest jobs are enough to learn its waits from. */
export const ENOUGH_PAST_JOBS = 20_000;

/** A job of a cluster, before it is known which pools it competes for. */
export interface PartitionedJob extends ListedJob {
  /** A job that waits may name several. */
  readonly partitions: readonly string[];
}

/** How a pool stands among its cluster's partitions. */
export interface PoolPartitions {
  /** Those that our jobs are sent to. */
  readonly own: readonly string[];
  /** All that have any of its nodes. */
  readonly sharing: readonly string[];
  /** Of all its nodes, though a grid file may list a smaller pool. */
  readonly cpus: number;
}

/** What it takes to make use of a cluster's past jobs. */
export interface ClusterFacts {
  readonly name: string | undefined;
  /** How far its local time is ahead of UTC. */
  readonly utcOffsetMs: number;
  readonly pools: Readonly<Record<string, PoolPartitions>>;
  /** Set where its settings show that there is no use in asking for its accounting. */
  readonly whyNoAccounting: string | undefined;
}

/** The jobs that compete for a pool's nodes. */
export function jobsOfPool(
  jobs: readonly PartitionedJob[],
  { own, sharing }: PoolPartitions,
): ListedJob[] {
  const listed: ListedJob[] = [];
  for (const job of jobs) {
    const shared = job.partitions.find((name) => sharing.includes(name));
    if (shared === undefined) continue;
    const isOwn = job.partitions.some((name) => own.includes(name));
    const queue = isOwn ? undefined : shared;
    listed.push(job.queue === queue ? job : { ...job, queue });
  }
  return listed;
}
