import { opendirSync, statSync, unlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { PruneAnswer, PruneRequest } from '../api/schemas.ts';
import { GridlarkError } from '../model/errors.ts';
import { MEBIBYTE, SECOND_MS } from '../model/units.ts';
import type { Clock } from './clock.ts';
import type { Dispatcher } from './dispatcher.ts';
import { Kept } from './history/kept.ts';
import { KEEP_MS } from './partner/workspaces.ts';
import type { PruneStore } from './store/prune-store.ts';
import type { Store } from './store/store.ts';

const ROWS_IN_A_SLICE = 1000;
const ENVIRONMENTS_IN_A_SLICE = 200;
/** Files are sliced by time, since a file system may be a hundred times slower than another. */
const SLICE_MS = 10;
/** To delete a larger file may take a while, so that is left to another thread. */
const SMALL_LOG_BYTES = MEBIBYTE;

/** Forgets old jobs, and then deletes every log that has no job, so that a crash in between strands none. */
export async function prune(
  { olderThanSeconds, dryRun = false }: PruneRequest,
  dispatcher: Dispatcher,
  { store, clock, logDirectory }: { store: Store; clock: Clock; logDirectory: string },
): Promise<PruneAnswer> {
  const nowMs = clock.now();
  const kept = new Kept(store.pruning, {
    endedMs: nowMs - olderThanSeconds * SECOND_MS,
    forwardedEndedMs: nowMs - KEEP_MS,
  });
  const pruner = new Pruner(store, dispatcher, kept, dryRun);
  const jobs = await pruner.removeJobs();
  if (!dryRun) await pruner.removeEnvironments();
  return { jobs, logBytes: await pruner.removeLogs(logDirectory) };
}

/** Works in slices, between which the broker does all its other work. A dry run only counts. */
class Pruner {
  private readonly pruning: PruneStore;

  constructor(
    private readonly store: Store,
    private readonly dispatcher: Dispatcher,
    private readonly kept: Kept,
    private readonly dryRun: boolean,
  ) {
    this.pruning = store.pruning;
  }

  async removeJobs(): Promise<number> {
    const groups = this.oldGroups();
    let jobs = 0;
    await this.inSlices(() => {
      const ids: number[] = [];
      let rows = 0;
      for (; rows < ROWS_IN_A_SLICE; rows++) {
        const { done, value: group } = groups.next();
        if (done) break;
        for (const id of group) {
          const count = this.pruning.countJobs(id);
          ids.push(id);
          jobs += count;
          rows += count;
        }
      }
      if (ids.length > 0 && !this.dryRun) this.dispatcher.step(() => this.store.remove(ids));
      return rows >= ROWS_IN_A_SLICE;
    });
    return jobs;
  }

  async removeEnvironments(): Promise<void> {
    let last = 0;
    await this.inSlices(() => {
      const ids = this.pruning.environmentsAfter(last, ENVIRONMENTS_IN_A_SLICE);
      if (ids.length === 0) return false;
      this.dispatcher.step(() => this.pruning.removeUnusedEnvironments(ids));
      last = ids.at(-1)!;
      return true;
    });
  }

  async removeLogs(logDirectory: string): Promise<number> {
    const directory = opendirSync(logDirectory);
    let bytes = 0;
    await this.inSlices(async () => {
      for (const endMs = performance.now() + SLICE_MS; performance.now() < endMs;) {
        const entry = directory.readSync();
        if (!entry) return false;
        if (!this.isOldLog(entry.name)) continue;
        const path = join(logDirectory, entry.name);
        const file = statSync(path, { throwIfNoEntry: false });
        bytes += file?.size ?? 0;
        if (!file || this.dryRun) continue;
        if (file.size > SMALL_LOG_BYTES) return rm(path, { force: true }).then(() => true);
        unlinkSync(path);
      }
      return true;
    }).finally(() => directory.closeSync());
    return bytes;
  }

  /**
   * The submissions that go together, or an empty list for those that stay. Each group comes before those
   * that it waits for, so whatever is left at any moment can still be retried.
   */
  private *oldGroups(): Iterator<number[], undefined> {
    const { pruning, kept } = this;
    let one = pruning.submissionBefore(Infinity);
    for (; one; one = pruning.submissionBefore(one.id))
      yield one.batch !== null || kept.has(one) ? [] : [one.id];
    for (let batch = pruning.batchAfter(''); batch; batch = pruning.batchAfter(batch))
      yield kept.hasBatch(batch) ? [] : pruning.submissionsIn(batch);
  }

  private isOldLog(name: string): boolean {
    const id = /^(\d+)[.-]/.exec(name)?.[1];
    if (id === undefined) return false;
    const submission = this.pruning.submission(Number(id));
    return !submission || (this.dryRun && !this.kept.has(submission));
  }

  /** Repeats the slice for as long as it returns true. Each one knows all that must be kept by then. */
  private async inSlices(slice: () => boolean | Promise<boolean>): Promise<void> {
    do {
      await setImmediate();
      if (!this.pruning.isOpen)
        throw new GridlarkError('unreachable', 'the broker stopped before it had pruned all');
    } while (!this.kept.catchUp() || (await slice()));
  }
}
