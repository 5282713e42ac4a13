import { asEntry, type Entry } from './entry.ts';
import { LeastDemands } from './least-demands.ts';
import type { Demand, Job, Queue } from '../policy.ts';
import { SortedList } from '../containers/sorted-list.ts';

/** A queue of jobs. Each chunk keeps its least demands, so backfilling can skip chunks in which no job fits. */
export class JobQueue extends SortedList<Entry, LeastDemands> implements Queue {
  next(after?: Job, test?: (demand: Demand) => boolean): Entry | undefined {
    const { chunks } = this;
    if (chunks.length === 0) return undefined;
    let chunkIndex = after ? this.chunkFor(asEntry(after)) : 0;
    let index = after ? this.countUpTo(chunks[chunkIndex]!.items, asEntry(after)) : 0;
    if (!test) return chunks[chunkIndex]!.items[index] ?? chunks[chunkIndex + 1]?.items[0];

    for (; chunkIndex < chunks.length; chunkIndex++, index = 0) {
      const chunk = chunks[chunkIndex]!;
      const { items, summary: least } = chunk;
      if (least && !least.anyPasses(test)) continue;
      for (; index < items.length; index++) if (test(items[index]!)) return items[index];
      // No job in the chunk passed, so its bounds are made exact, which may let the next search skip it.
      if (!least?.isExact) chunk.summary = new LeastDemands(items);
    }
    return undefined;
  }

  protected override withItem(least: LeastDemands, job: Entry): LeastDemands {
    least.add(job);
    return least;
  }

  protected override withoutItem(least: LeastDemands): LeastDemands {
    least.isExact = false;
    return least;
  }
}
