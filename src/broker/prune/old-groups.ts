import { totalOf } from '../../model/total.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import type { IdRange, PruneStore } from '../store/prune-store.ts';
import type { Retention } from './retention.ts';

/** What a prune removes whole or not at all: a job, an array, or a batch. */
export interface Group {
  readonly ids: readonly number[];
  /** More of its submissions, with too many jobs for one slice. */
  readonly large?: IdRange;
  readonly jobs: number;
}

/** Submissions of one batch with consecutive ids, as one request makes them. */
interface Stretch extends IdRange {
  readonly batch: string | null;
  readonly jobs: number;
}

/**
 * Yields a group, or nothing, for each thing that it looks at, and reads only when asked for the next.
 * A group comes before those that it waits for, so whatever is left at any moment can still be retried.
 */
export function* oldGroups(
  pruning: PruneStore,
  kept: Retention,
): Iterator<Group | undefined, undefined> {
  const largest = new Map<string, Stretch>();
  let stretch: Stretch | undefined;
  for (let one = pruning.submissionBefore(Infinity); one; one = pruning.submissionBefore(one.id)) {
    const { id, batch } = one;
    const jobs = kept.has(one) ? 0 : pruning.countJobs(id);
    const goesOn = batch !== null && stretch?.batch === batch && stretch.firstId === id + 1;
    const rest = goesOn ? stretch! : { lastId: id, jobs: 0 };
    stretch = { batch, firstId: id, lastId: rest.lastId, jobs: rest.jobs + jobs };
    if (batch !== null && stretch.jobs > (largest.get(batch)?.jobs ?? JOBS_A_SLICE))
      largest.set(batch, stretch);
    if (batch !== null || jobs === 0) yield;
    else yield jobs > JOBS_A_SLICE ? { ids: [], large: stretch, jobs } : { ids: [id], jobs };
  }
  for (let batch = pruning.batchAfter(''); batch; batch = pruning.batchAfter(batch))
    yield kept.hasBatch(batch) ? undefined : batchGroup(pruning, batch, largest.get(batch));
}

function batchGroup(pruning: PruneStore, batch: string, stretch: Stretch | undefined): Group {
  // Another prune may have removed it since.
  const large = stretch && pruning.submission(stretch.firstId) && stretch;
  const ids = pruning.submissionsIn(batch, large);
  return { ids, large, jobs: totalOf(ids, (id) => pruning.countJobs(id)) + (large?.jobs ?? 0) };
}
