/** A job's options on their way from a request to the store, and from the store to the engine or an answer. */
import { JOB_OPTIONS, shownOptions, type JobNeeds, type ShownOptions } from '../api/job-options.ts';
import type { JobSpec } from '../model/job.ts';
import { SECOND_MS, wholeMs } from '../model/units.ts';
import type { JobAccess } from './access/access.ts';
import type { AskedTerms, JobRecord, Needs, NewSubmission } from './store/records.ts';

const OPTION_NAMES = Object.keys(JOB_OPTIONS) as (keyof JobNeeds)[];
const SHOWN_NAMES = Object.keys(shownOptions.shape) as (keyof ShownOptions)[];

/**
 * The stored form of the options that a request states.
 * @param tasks share the budget.
 * @param before gives the options that the request does not state.
 */
export function needsOf(request: JobNeeds, tasks: number, before: Needs = { cpus: 1 }): Needs {
  const { limitSeconds, deadline, budget } = request;
  const needs: Record<string, unknown> = Object.assign({}, before);
  for (const name of OPTION_NAMES) {
    if (request[name] === undefined) continue;
    if (name === 'limitSeconds') needs.limitMs = wholeMs(limitSeconds! * SECOND_MS);
    else if (name === 'deadline') needs.deadlineMs = Date.parse(deadline!);
    else needs[name] = name === 'budget' ? budget! / tasks : request[name];
  }
  return needs as Needs;
}

export function optionsShown(needs: Needs): ShownOptions {
  const { limitMs, deadlineMs } = needs;
  const shown: Record<string, unknown> = {};
  for (const name of SHOWN_NAMES)
    shown[name] = needs[name as keyof Needs] ?? JOB_OPTIONS[name].unset;
  if (limitMs !== undefined) shown.limitSeconds = limitMs / SECOND_MS;
  if (deadlineMs !== undefined) shown.deadline = new Date(deadlineMs).toISOString();
  return shown as ShownOptions;
}

export function termsOf({ deadlineMs, budget }: Needs): AskedTerms {
  return { deadlineMs, budget };
}

/** @param after the dependencies that have yet to complete. */
export function specOf(job: JobRecord, access: JobAccess, after: readonly string[] = []): JobSpec {
  const { needs, setbacks } = job;
  // A spread would give each spec a shape of its own, which makes a restart take seconds longer.
  return Object.assign({}, access, needs, {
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

export function taskCount({ tasks }: NewSubmission): number {
  return tasks?.length ?? 1;
}
