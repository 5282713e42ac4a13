import type { Entry } from './entry.ts';

/** The fewest removals between two copies, so that a small table is not copied at each one. */
const LEAST_REMOVALS = 256;

/**
 * The jobs that have arrived and not ended, in order of arrival. The hash tables that a changing `Map`
 * discards keep ended jobs in memory until a full garbage collection, so the `Map` is copied now and then.
 */
export class JobTable {
  private byId = new Map<string, Entry>();
  private removals = 0;

  get size(): number {
    return this.byId.size;
  }

  get(id: string): Entry | undefined {
    return this.byId.get(id);
  }

  /** No job may come or go meanwhile. */
  values(): Iterable<Entry> {
    return this.byId.values();
  }

  /** The job takes the place of any retired record with its id. */
  add(job: Entry): void {
    const known = this.byId.get(job.id);
    if (known && known.phase !== 'ended') throw new Error(`job ${job.id} has already arrived`);
    this.byId.set(job.id, job);
  }

  remove(job: Entry): void {
    this.byId.delete(job.id);
    if (++this.removals < Math.max(LEAST_REMOVALS, this.size)) return;
    // The constructor would make a pair and an iterator result for each job.
    const fresh = new Map<string, Entry>();
    this.byId.forEach((other, id) => fresh.set(id, other));
    this.byId = fresh;
    this.removals = 0;
  }
}
