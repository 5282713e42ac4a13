/** Waiting jobs as they would be after an update, for its quote. */
import { groupBy } from '../../model/group-by.ts';
import type { BrokerParts } from '../broker.ts';
import { waitsByTask } from '../dispatch/dependency-status.ts';
import { specOf, type Draft } from '../engine-specs.ts';
import type { Counted } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import { isLarge } from '../submission/quotes.ts';

/** One for each run of tasks with the same needs. */
export function* draftsOf(
  jobs: readonly JobRecord[],
  { scheduler, access }: BrokerParts,
): Counted<Draft[]> {
  const drafts = [];
  const alike = groupBy(jobs, ({ submissionId, needs }) => JSON.stringify([submissionId, needs]));
  for (const tasks of alike.values()) {
    const first = { ...tasks[0]!, offers: null, setbacks: null };
    const awaiting =
      waitsByTask(first) && !isLarge(tasks.length)
        ? tasks.map((task) => scheduler.dependencyStatus(task))
        : undefined;
    const spec = specOf(
      first,
      access.of(first),
      scheduler.dependencyStatus({ ...first, task: null }),
    );
    drafts.push({ spec, tasks: tasks.length, ids: tasks.map(({ id }) => id), awaiting });
    yield tasks.length;
  }
  return drafts;
}

/** The job with only the terms that an update must keep: its promise, of the same kind. */
export function asPromised(job: JobRecord): JobRecord {
  const { needs, promise } = job;
  const firm = needs.firm === true || promise?.kind === 'firm';
  const deadlineMs = firm || promise ? needs.deadlineMs : undefined;
  return { ...job, needs: { ...needs, firm, deadlineMs, budget: undefined } };
}
