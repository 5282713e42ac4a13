/** Turns the options in a request into their stored form, and that into an answer. A new option needs nothing here. */
import type { JobSpec, SlurmPlace } from '../model/job.ts';
import { SECOND_MS, wholeMs } from '../model/units.ts';
import { JOB_OPTIONS, shownOptions, type AskedOptions, type ShownOptions } from './schemas.ts';

/** A job's options, stored as JSON. Times are in milliseconds, and the budget is one task's share. */
export type Needs = Readonly<
  Omit<AskedOptions, 'limitSeconds' | 'deadline' | 'features'> &
    Pick<JobSpec, 'cpus' | 'limitMs' | 'deadlineMs' | 'features' | 'layout'> & {
      place?: SlurmPlace;
      /** Set for a shell. */
      terminal?: { readonly keyDigest: string };
    }
>;

const OPTION_NAMES = Object.keys(JOB_OPTIONS) as (keyof AskedOptions)[];
const SHOWN_NAMES = Object.keys(shownOptions.shape) as (keyof ShownOptions)[];

/**
 * The stored form of the options that a request states.
 * @param tasks share the budget.
 * @param before gives the options that the request does not state.
 */
export function needsOf(request: AskedOptions, tasks: number, before: Needs = { cpus: 1 }): Needs {
  const { limitSeconds, deadline, budget } = request;
  const needs: Record<string, unknown> = Object.assign({}, before);
  for (const name of OPTION_NAMES) {
    if (request[name] === undefined) continue;
    if (name === 'limitSeconds') needs.limitMs = wholeMs(limitSeconds! * SECOND_MS);
    else if (name === 'deadline') needs.deadlineMs = Date.parse(deadline!);
    else if (name === 'env') needs.env = { ...before.env, ...request.env };
    else needs[name] = name === 'budget' ? budget! / tasks : request[name];
  }
  if (needs.hold === false) delete needs.hold;
  return needs as Needs;
}

export function optionsShown(needs: Needs): ShownOptions {
  const { limitMs, deadlineMs, env } = needs;
  const shown: Record<string, unknown> = {};
  for (const name of SHOWN_NAMES)
    shown[name] = needs[name as keyof Needs] ?? JOB_OPTIONS[name].unset;
  if (limitMs !== undefined) shown.limitSeconds = limitMs / SECOND_MS;
  if (deadlineMs !== undefined) shown.deadline = new Date(deadlineMs).toISOString();
  if (env) shown.env = Object.keys(env);
  return shown as ShownOptions;
}

export function graceMsOf({ graceSeconds }: Needs): number | undefined {
  return graceSeconds === undefined ? undefined : Math.round(graceSeconds * SECOND_MS);
}
