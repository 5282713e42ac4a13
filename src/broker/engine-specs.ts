/** Jobs as the engine takes them. */
import { graceMsOf } from '../job-options/stored.ts';
import type { Awaiting } from '../model/dependencies.ts';
import type { JobSpec, Work } from '../model/job.ts';
import type { JobAccess } from './access/access.ts';
import { ownVariables } from './attempts/environment.ts';
import { taskAt, type JobRecord, type NewSubmission } from './store/records.ts';
import { taskWork, UNKNOWN_WORK, withVariables, type WorkSource } from './work/work.ts';

const NOTHING: Awaiting = { after: [] };

/** @param awaiting the dependencies that have yet to end. */
export function specOf(job: JobRecord, access: JobAccess, awaiting: Awaiting = NOTHING): JobSpec {
  const { needs, setbacks } = job;
  // A spread would give each spec a shape of its own, which makes a restart take seconds longer.
  return Object.assign({}, needs, access, {
    id: job.id,
    name: job.name,
    // A run that goes on from a checkpoint does only a part of the work.
    work:
      job.work && !setbacks?.timeouts
        ? withVariables(job.work, ownVariables(job))
        : unrecordedWork(job),
    submitMs: job.submittedMs,
    budget: needs.budget === undefined ? undefined : Math.max(0, needs.budget - job.cost),
    nodes: needs.nodes ?? 1,
    after: awaiting.after,
    afterKinds: awaiting.afterKinds,
    mayContinue: (needs.continues ?? 0) > (setbacks?.timeouts ?? 0),
    graceMs: graceMsOf(needs),
    array:
      job.task === null
        ? undefined
        : { id: String(job.submissionId), maxRunning: job.maxRunning ?? undefined, task: job.task },
    avoid: setbacks?.avoid,
    barred: setbacks?.refusals ? [...(access.barred ?? []), ...setbacks.refusals] : access.barred,
  });
}

/** Work that is like only the other tasks of its array. */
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
  { after, afterKinds }: Awaiting = NOTHING,
  id = 'new',
): JobSpec {
  const array = tasks && { id, maxRunning: maxRunning ?? undefined };
  return {
    id,
    name,
    work: withVariables(work, needs.env),
    submitMs: nowMs,
    after,
    afterKinds,
    mayContinue: Boolean(needs.continues),
    graceMs: graceMsOf(needs),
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
  /** For tasks that have arguments or rows of their own. */
  readonly source?: WorkSource & Pick<NewSubmission, 'needs'>;
  /** By index, for tasks that differ in what they wait for. */
  readonly awaiting?: readonly Awaiting[];
  /** For jobs that have arrived before, and keep their ids. */
  readonly ids?: readonly string[];
}

export function taskSpecs({ spec, tasks, source, awaiting, ids }: Draft): JobSpec[] {
  return Array.from({ length: tasks }, (_, index) => ({
    ...spec,
    id: ids?.[index] ?? (spec.array ? `${spec.id}.${index}` : spec.id),
    work: source
      ? withVariables(
          taskWork(source, index),
          ownVariables({ ...source, ...taskAt(source, index) }),
        )
      : spec.work,
    ...(awaiting && { after: awaiting[index]!.after, afterKinds: awaiting[index]!.afterKinds }),
  }));
}
