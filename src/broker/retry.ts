import type { JobNeeds } from '../api/schemas.ts';
import { GridlarkError } from '../model/errors.ts';
import { groupBy } from '../model/group-by.ts';
import { isFinal } from '../model/job.ts';
import type { Dispatcher } from './dispatcher.ts';
import { amended, requireFit, specOf } from './specs.ts';
import type { JobRecord, Needs } from './store/records.ts';
import type { Store } from './store/store.ts';

export function fellShort({ state }: JobRecord): boolean {
  return isFinal(state) && state !== 'completed';
}

/**
 * Checks that the jobs can run again, and returns their new needs by id. A new budget for a whole array
 * also covers its other tasks, so those are among the results, each with what it has spent or still may.
 *
 * @param named the ids that the user gave.
 */
export function needsForRetry(
  jobs: readonly JobRecord[],
  changes: JobNeeds,
  named: ReadonlySet<string>,
  dispatcher: Dispatcher,
  store: Store,
): Map<string, Needs> {
  const retried = new Set(jobs.map((job) => job.id));
  const needsById = new Map<string, Needs>();
  for (const [id, tasks] of groupBy(jobs, (job) => String(job.submissionId))) {
    const dependencies = tasks[0]!.after.flatMap((other) => store.jobs({ id: other }));
    const blocker = dependencies.find((job) => fellShort(job) && !retried.has(job.id));
    if (blocker) {
      throw new GridlarkError(
        'conflict',
        `job ${id} depends on job ${blocker.id}, which is ${blocker.state}; retry that too`,
      );
    }

    let { budget } = changes;
    if (budget !== undefined && named.has(id)) {
      for (const other of store.jobs({ id }).filter((job) => !retried.has(job.id))) {
        const claim = isFinal(other.state) ? other.cost : other.needs.budget;
        needsById.set(other.id, { ...other.needs, budget: claim });
        budget = Math.max(0, budget - (claim ?? 0));
      }
    }
    const circumstances = dispatcher.access.circumstances(tasks[0]!);
    for (const job of tasks) {
      const needs = amended(job.needs, { ...changes, budget }, tasks.length);
      requireFit(specOf({ ...job, needs }, circumstances), `job ${job.id}`, dispatcher);
      needsById.set(job.id, needs);
    }
  }
  return needsById;
}
