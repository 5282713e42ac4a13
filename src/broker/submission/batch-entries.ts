import type { BatchRequest } from '../../api/schemas.ts';
import { underTerms, type WholeTerms } from '../../api/whole-terms.ts';
import { taskCounter } from '../../model/array.ts';
import { awaitingOf, type Awaiting } from '../../model/dependencies.ts';
import { badInput } from '../../model/errors.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { waitFor, type Sliced } from '../slices.ts';
import { taskCount, type NewSubmission } from '../store/records.ts';
import { RequestChecker } from './check.ts';

/** Its dependencies are keys. */
export interface Entry extends Awaiting {
  readonly key: string;
  readonly submission: NewSubmission;
}

/** Checks the jobs of a batch, and gives them in order, by key. */
export function* checkedEntries(
  request: BatchRequest & WholeTerms,
  caller: Caller,
  parts: BrokerParts,
): Sliced<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  const checker = new RequestChecker(parts, caller, request);
  const countTasks = taskCounter();
  for (const job of request.jobs) {
    const { key } = job;
    const { after, afterKinds } = awaitingOf(job);
    const unknown = after.find((other) => !entries.has(other));
    if (unknown !== undefined)
      throw badInput(`"${key}" comes after "${unknown}", which is not an earlier key`);
    if (entries.has(key)) throw badInput(`two jobs have the key "${key}"`);
    const known = checker.withWork(checker.check(underTerms(job, request)));
    const checked = known instanceof Promise ? yield* waitFor(() => known) : known;
    countTasks(() => taskCount(checked));
    const submission = checked.files
      ? yield* waitFor(() => checker.measureInputs(checked, after.length > 0))
      : checked;
    entries.set(key, { key, after, afterKinds, submission });
    yield 1;
  }
  return entries;
}

/** The ids of the submissions that a batch has already, by key. */
export function* knownIds(
  batch: string,
  { member }: Caller,
  { store, arrivals }: BrokerParts,
): Sliced<Map<string, number>> {
  const ids = new Map<string, number>();
  const lastId = store.lastOfBatch(batch, member);
  if (lastId !== undefined) yield* arrivals.settled(lastId);
  for (const page of store.keysOfBatch(batch, member)) {
    for (const { key, id } of page) ids.set(key, id);
    yield page.length;
  }
  return ids;
}
