import { opendirSync, statSync, unlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { PruneAnswer, PruneRequest } from '../../api/schemas.ts';
import { MEBIBYTE, SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { Retention } from './retention.ts';
import { oldGroups, type Group } from './old-groups.ts';
import { KEEP_MS } from '../partner/workspaces.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import type { PruneStore } from '../store/prune-store.ts';

const ENVIRONMENTS_IN_A_SLICE = 200;
const SLICE_MS = 10;
/** The largest log that is deleted on the broker's thread. */
const SMALL_LOG_BYTES = MEBIBYTE;

/** Removes old jobs, and then every log that has no job, so that a crash in between leaves no log for ever. */
export async function prune(
  { olderThanSeconds, dryRun = false }: PruneRequest,
  parts: BrokerParts,
): Promise<PruneAnswer> {
  const { store, clock, logDirectory } = parts;
  const nowMs = clock.now();
  const kept = new Retention(store.pruning, {
    endedMs: nowMs - olderThanSeconds * SECOND_MS,
    forwardedEndedMs: nowMs - KEEP_MS,
  });
  const pruner = new Pruner(parts, kept, dryRun);
  const jobs = await pruner.removeJobs();
  if (!dryRun) await pruner.removeEnvironments();
  return { jobs, logBytes: await pruner.removeLogs(logDirectory) };
}

/** Works in slices, between which the broker does all its other work. A dry run only counts. */
class Pruner {
  private readonly pruning: PruneStore;

  constructor(
    private readonly parts: BrokerParts,
    private readonly kept: Retention,
    private readonly dryRun: boolean,
  ) {
    this.pruning = parts.store.pruning;
  }

  async removeJobs(): Promise<number> {
    const groups = oldGroups(this.pruning, this.kept);
    let removed = 0;
    await this.inSlices(() => {
      const slice: Group[] = [];
      let [jobs, more] = [0, true];
      for (const endMs = performance.now() + SLICE_MS; more && jobs < JOBS_A_SLICE;) {
        const { done, value: group } = groups.next();
        more = !done;
        if (group) slice.push(group);
        jobs += group?.jobs ?? 0;
        if (performance.now() > endMs) break;
      }
      if (slice.length > 0 && !this.dryRun) this.parts.dispatcher.step(() => this.remove(slice));
      removed += jobs;
      return more;
    });
    return removed;
  }

  async removeEnvironments(): Promise<void> {
    let last = 0;
    await this.inSlices(() => {
      const ids = this.pruning.environmentsAfter(last, ENVIRONMENTS_IN_A_SLICE);
      if (ids.length === 0) return false;
      this.parts.dispatcher.step(() => this.pruning.removeUnusedEnvironments(ids));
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

  /** Within a step. */
  private remove(groups: readonly Group[]): void {
    this.parts.store.remove(groups.flatMap(({ ids }) => ids));
    for (const { large } of groups) if (large) this.parts.arrivals.prune(large);
  }

  private isOldLog(name: string): boolean {
    const id = /^(\d+)[.-]/.exec(name)?.[1];
    if (id === undefined) return false;
    const submission = this.pruning.submission(Number(id));
    return !submission || (this.dryRun && !this.kept.has(submission));
  }

  /** Repeats the slice for as long as it returns true. Each one knows all that must be kept by then. */
  private async inSlices(slice: () => boolean | Promise<boolean>): Promise<void> {
    const { dispatcher, slicer, store } = this.parts;
    for (;;) {
      await slicer.pause();
      // A request that is under way may need more than the records show so far.
      if (slicer.isBusy) await slicer.nextIdle();
      else if (store.arrivals.all().length > 0) await dispatcher.nextCommit();
      else if (this.kept.catchUp() && !(await slice())) return;
    }
  }
}
