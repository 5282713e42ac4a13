import { submissionNumberOf } from '../../model/array.ts';
import { isCleanup, kindOfDependency } from '../../model/dependencies.ts';
import type { BrokerParts } from '../broker.ts';
import type { Counted } from '../slices.ts';

/**
 * Within steps: has the queued jobs that counted on the end or the failure of retried jobs wait for those again,
 * as they would after a restart.
 * @param retried the numbers of their submissions.
 */
export function* waitAgainFor(
  retried: ReadonlySet<number>,
  { store, scheduler }: BrokerParts,
): Counted {
  if (retried.size === 0) return;
  const first = [...retried].reduce((least, id) => Math.min(least, id));
  for (const submission of store.queuedWithKindsAfter(first)) {
    const countedOnEnd = submission.after.some(
      (id) => retried.has(submissionNumberOf(id)) && isCleanup(kindOfDependency(submission, id)),
    );
    if (!countedOnEnd) continue;
    for (const page of store.pages({ id: String(submission.id), state: 'queued' })) {
      scheduler.update(page);
      yield page.length;
    }
  }
}
