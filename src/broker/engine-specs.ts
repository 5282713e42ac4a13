/** Jobs as the engine takes them. */
import type { JobSpec, Work } from '../model/job.ts';
import type { JobAccess } from './access/access.ts';
import type { JobRecord, NewSubmission } from './store/records.ts';
import { taskWork, UNKNOWN_WORK, type WorkSource } from './work/work.ts';

/** @param after the dependencies that have yet to complete. */
export function specOf(job: JobRecord, access: JobAccess, after: readonly string[] = []): JobSpec {
  const { needs, setbacks } = job;
  // A spread would give each spec a shape of its own, which makes a restart take seconds longer.
  return Object.assign({}, needs, access, {
    id: job.id,
    name: job.name,
    work: job.work ?? unrecordedWork(job),
    submitMs: job.submittedMs,
    budget: needs.budget === undefined ? undefined : Math.max(0, needs.budget - job.cost),
    nodes: needs.nodes ?? 1,
    after,
    array:
      job.task === null
        ? undefined
        : { id: String(job.submissionId), maxRunning: job.maxRunning ?? undefined, task: job.task },
    avoid: setbacks?.avoid,
    barred: setbacks?.refusals ? [...(access.barred ?? []), ...setbacks.refusals] : access.barred,
  });
}

/** A job from an earlier release is like only the other tasks of its array. */
function unrecordedWork({ id, submissionId }: JobRecord): Work {
  const program = `job ${submissionId}`;
  return { program, label: program, variant: id };
}

/** The job that a submission would become, or one of its tasks. */
export function draftSpec(
  {
    name,
    needs,
    tasks,
    maxRunning,
    work = UNKNOWN_WORK,
  }: Pick<NewSubmission, 'name' | 'needs'> & Partial<NewSubmission>,
  access: JobAccess,
  nowMs: number,
  after: readonly string[] = [],
  id = 'new',
): JobSpec {
  const array = tasks && { id, maxRunning: maxRunning ?? undefined };
  return {
    id,
    name,
    work,
    submitMs: nowMs,
    after,
    array,
    ...needs,
    ...access,
    nodes: needs.nodes ?? 1,
  };
}

/** A job that has not arrived, and how many tasks like it there are. It can be sent to another thread. */
export interface Draft {
  readonly spec: JobSpec;
  readonly tasks: number;
  /** For tasks that have arguments of their own. */
  readonly source?: WorkSource;
}

export function taskSpecs({ spec, tasks, source }: Draft): JobSpec[] {
  return Array.from({ length: tasks }, (_, index) => ({
    ...spec,
    id: spec.array ? `${spec.id}.${index}` : spec.id,
    work: source ? taskWork(source, index) : spec.work,
  }));
}
