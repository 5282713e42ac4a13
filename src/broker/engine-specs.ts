/** Jobs as the engine takes them. */
import type { JobSpec } from '../model/job.ts';
import type { JobAccess } from './access/access.ts';
import type { JobRecord, NewSubmission } from './store/records.ts';

/** @param after the dependencies that have yet to complete. */
export function specOf(job: JobRecord, access: JobAccess, after: readonly string[] = []): JobSpec {
  const { needs, setbacks } = job;
  // A spread would give each spec a shape of its own, which makes a restart take seconds longer.
  return Object.assign({}, needs, access, {
    id: job.id,
    name: job.name,
    submitMs: job.submittedMs,
    budget: needs.budget === undefined ? undefined : Math.max(0, needs.budget - job.cost),
    nodes: needs.nodes ?? 1,
    after,
    array:
      job.task === null
        ? undefined
        : { id: String(job.submissionId), maxRunning: job.maxRunning ?? undefined },
    avoid: setbacks?.avoid,
    barred: setbacks?.refusals ? [...(access.barred ?? []), ...setbacks.refusals] : access.barred,
  });
}

/** The job that a submission would become, or one of its tasks. */
export function draftSpec(
  {
    name,
    needs,
    tasks,
    maxRunning,
  }: Pick<NewSubmission, 'name' | 'needs'> & Partial<NewSubmission>,
  access: JobAccess,
  nowMs: number,
  after: readonly string[] = [],
): JobSpec {
  const id = 'new';
  const array = tasks && { id, maxRunning: maxRunning ?? undefined };
  return { id, name, submitMs: nowMs, after, array, ...needs, ...access, nodes: needs.nodes ?? 1 };
}
