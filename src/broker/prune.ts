import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { PruneAnswer, PruneRequest } from '../api/schemas.ts';
import { SECOND_MS } from '../model/units.ts';
import type { Clock } from './clock.ts';
import type { Dispatcher } from './dispatcher.ts';
import { KEEP_MS } from './partner/workspaces.ts';
import type { Store } from './store/store.ts';

/** Forgets old jobs, and then deletes every log that has no job, so that a crash in between strands none. */
export async function prune(
  { olderThanSeconds, dryRun }: PruneRequest,
  dispatcher: Dispatcher,
  { store, clock, logDirectory }: { store: Store; clock: Clock; logDirectory: string },
): Promise<PruneAnswer> {
  const nowMs = clock.now();
  const old = store.pruning.endedBy(nowMs - olderThanSeconds * SECOND_MS, nowMs - KEEP_MS);
  const jobs = store.pruning.countJobs(old);
  if (!dryRun) dispatcher.step(() => store.remove(old));

  const doomed = new Set(old);
  let logBytes = 0;
  for (const name of await readdir(logDirectory)) {
    const id = Number(/^(\d+)[.-]/.exec(name)?.[1]);
    if (Number.isNaN(id) || (!doomed.has(id) && store.pruning.has(id))) continue;
    const path = join(logDirectory, name);
    logBytes += await stat(path).then(
      ({ size }) => size,
      () => 0,
    );
    if (!dryRun) await rm(path, { force: true });
  }
  return { jobs, logBytes };
}
