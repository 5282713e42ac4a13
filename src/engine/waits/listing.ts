import type { ListedJob } from '../../model/reports.ts';
import { eventsOf, inOrder, type QueueEvent } from './events.ts';
import type { SeenQueue } from './seen-queue.ts';

interface Changes {
  /** The jobs that are no longer listed as they were: they have left, been held or been requeued. */
  readonly goneIds: readonly string[];
  readonly events: readonly QueueEvent[];
  /** Those that were held before, and have kept a place in the queue that a new job would not have. */
  readonly releasedIds: ReadonlySet<string>;
}

/** Finds what has happened between one listing of a queue and the next. */
export class Listings {
  private heldIds = new Set<string>();
  private endedIds = new Set<string>();

  constructor(private readonly queue: SeenQueue) {}

  /** @param sinceMs the time of the last listing. */
  changesIn(jobs: readonly ListedJob[], sinceMs: number): Changes {
    const [heldIds, endedIds] = [new Set<string>(), new Set<string>()];
    const [stayingIds, releasedIds] = [new Set<string>(), new Set<string>()];
    const events: QueueEvent[] = [];
    for (const job of jobs) {
      const { id } = job;
      if (job.isHeld) heldIds.add(id);
      if (job.endMs !== undefined) endedIds.add(id);
      if (job.isHeld || (endedIds.has(id) && this.endedIds.has(id))) continue;
      const seen = this.queue.job(id);
      const isStaying = seen && (seen.startMs === undefined || job.startMs !== undefined);
      if (isStaying) stayingIds.add(id);
      else if (seen || this.heldIds.has(id)) releasedIds.add(id);
      const joinedMs = releasedIds.has(id) ? Math.max(job.submitMs, sinceMs) : job.submitMs;
      const known = isStaying ? 1 + Number(seen.startMs !== undefined) : 0;
      events.push(...eventsOf(job, isStaying ? seen.submitMs : joinedMs).slice(known));
    }
    this.heldIds = heldIds;
    this.endedIds = endedIds;
    const goneIds = [...this.queue.ids()].filter((id) => !stayingIds.has(id));
    return { goneIds, events: inOrder(events), releasedIds };
  }
}
