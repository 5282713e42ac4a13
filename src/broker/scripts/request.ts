/** What a request's batch script adds to its submission. */
import type { JobRequest } from '../../api/schemas.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import type { Needs } from '../../job-options/stored.ts';
import type { ArraySpec } from '../../model/array.ts';
import { badInput } from '../../model/errors.ts';
import { read } from '../../sbatch/allocation.ts';
import { checkMention } from '../../sbatch/check.ts';
import { overridden, scriptNeeds } from '../../sbatch/needs.ts';
import { optionsOf, parseArguments } from '../../sbatch/options.ts';
import { parseAppends } from '../../sbatch/values.ts';
import type { NewSubmission, Script } from '../store/records.ts';

export function scriptOf(
  request: Pick<JobRequest, 'script' | 'array'>,
  array: ArraySpec | undefined,
): Pick<NewSubmission, 'script' | 'redirect'> {
  if (!request.script) return { script: null, redirect: null };
  const { text, tasks, submitDirectory, stdout, stderr, options: args } = request.script;
  const mentions = parseArguments(args ?? []);
  mentions.forEach(checkMention);
  const options = optionsOf(mentions);
  const [, step] = /:(\d+)/.exec(request.array ?? '') ?? [];
  const append = read(options, 'open-mode', parseAppends) ?? false;
  return {
    script: {
      text,
      tasks,
      options: args && options,
      submitDirectory,
      array: array && {
        count: array.tasks.length,
        min: array.tasks[0]!,
        max: array.tasks.at(-1)!,
        step: step ? Number(step) : undefined,
      },
    },
    redirect: (stdout ?? stderr) ? { stdout, stderr, append } : null,
  };
}

/**
 * Completes a job's needs from its script's options.
 * @param asked overrides the options.
 * @param before is what the job needed until now, if it is being changed.
 */
export function withScriptNeeds(
  needs: Needs,
  script: Script | null,
  asked: AskedOptions,
  before?: Needs,
): Needs {
  if (!script?.options) return needs;
  // No forecast knows of that wait, so a promise would rest on nothing.
  if ('begin' in script.options && needs.deadlineMs !== undefined)
    throw badInput('a script with --begin cannot be promised a deadline; leave out one of the two');
  const { nodes, cpus, memoryBytes, gpus, gpuType } = asked;
  const wanted = { nodes, cpus, memoryBytes, gpus, gpuType };
  return { ...needs, ...scriptNeeds(overridden(script.options, before ?? {}), wanted) };
}
