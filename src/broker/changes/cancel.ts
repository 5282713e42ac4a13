import { isFinal } from '../../model/job.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import { inWholeSlices, type Counted, type Sliced } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/**
 * Within steps: cancels the unfinished jobs among these, and returns their ids.
 * @param pages in the order of submission.
 */
export function* cancelAll(
  pages: Iterable<readonly JobRecord[]>,
  { dispatcher, store }: { dispatcher: Dispatcher; store: Store },
  isChosen: (job: JobRecord) => boolean = () => true,
): Sliced<string[]> {
  const ids: string[] = [];
  for (const page of pages) {
    for (const job of page) if (!isFinal(job.state) && isChosen(job)) ids.push(job.id);
    yield page.length;
  }
  // Dependants go first, or the engine would drop them before their turn.
  yield* inWholeSlices(cancelEach(ids.toReversed(), dispatcher, store));
  yield* dispatcher.writeDrops();
  return ids;
}

function* cancelEach(ids: readonly string[], dispatcher: Dispatcher, store: Store): Counted {
  for (const id of ids) {
    const job = store.job(id);
    if (job && !isFinal(job.state)) dispatcher.cancel(job);
    yield 1;
  }
}
