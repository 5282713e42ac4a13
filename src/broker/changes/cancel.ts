import { isFinal } from '../../model/job.ts';
import type { BrokerParts } from '../broker.ts';
import { inWholeSlices, type Counted, type Sliced } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';

/**
 * Within steps: cancels the unfinished jobs among these, and returns their ids.
 * @param pages in the order of submission.
 */
export function* cancelAll(
  pages: Iterable<readonly JobRecord[]>,
  parts: BrokerParts,
  isChosen: (job: JobRecord) => boolean = () => true,
): Sliced<string[]> {
  const ids: string[] = [];
  for (const page of pages) {
    for (const job of page) if (!isFinal(job.state) && isChosen(job)) ids.push(job.id);
    yield page.length;
  }
  // Dependants go first, or the engine would drop them before their turn.
  yield* inWholeSlices(cancelEach(ids.toReversed(), parts));
  yield* parts.scheduler.writeDrops();
  return ids;
}

function* cancelEach(ids: readonly string[], { scheduler, store }: BrokerParts): Counted {
  for (const id of ids) {
    const job = store.job(id);
    if (job) scheduler.cancel(job);
    yield 1;
  }
}
