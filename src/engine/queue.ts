import { asEntry, type Entry } from './entry.ts';
import type { Demand, Job, Pool, Queue } from './policy.ts';
import { SortedList } from './sorted-list.ts';

/** Each chunk knows its least demand, so backfilling skips the stretches where nothing can fit. */
export class JobQueue extends SortedList<Entry, Demand> implements Queue {
  next(after?: Job, test?: (demand: Demand) => boolean): Entry | undefined {
    const { chunks } = this;
    if (chunks.length === 0) return undefined;
    let chunkIndex = after ? this.chunkFor(asEntry(after)) : 0;
    let index = after ? this.countUpTo(chunks[chunkIndex]!.items, asEntry(after)) : 0;
    for (; chunkIndex < chunks.length; chunkIndex++, index = 0) {
      const chunk = chunks[chunkIndex]!;
      const { items } = chunk;
      if (test && index === 0 && !test((chunk.summary ??= leastDemand(items)))) continue;
      for (; index < items.length; index++) {
        const job = items[index]!;
        if (!test || test(job)) return job;
      }
    }
    return undefined;
  }
}

function leastDemand(jobs: readonly Demand[]): Demand {
  let { cpus, memoryBytes, gpus, estimateMs, pools } = jobs[0]!;
  let previous = pools;
  for (const job of jobs) {
    if (job.cpus < cpus) cpus = job.cpus;
    if (job.memoryBytes < memoryBytes) memoryBytes = job.memoryBytes;
    if (job.gpus < gpus) gpus = job.gpus;
    if (job.estimateMs < estimateMs) estimateMs = job.estimateMs;
    if (job.pools !== previous && job.pools !== pools) pools = union(pools, (previous = job.pools));
  }
  return { cpus, memoryBytes, gpus, estimateMs, pools };
}

function union(a: readonly Pool[], b: readonly Pool[]): readonly Pool[] {
  const both = new Set([...a, ...b]);
  return both.size === a.length ? a : both.size === b.length ? b : [...both];
}
