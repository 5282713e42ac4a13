/** The form's fields, read by the same parsers as the command line's flags. */
import type { QuoteRequest } from '../../../api/schemas.ts';
import { OPTION_SYNTAX } from '../../../job-options/syntax.ts';
import { parseArray } from '../../../model/array.ts';
import { badInput, messageOf } from '../../../model/errors.ts';
import { parseGpus } from '../../../model/gpus.ts';
import { parseList } from '../../../model/units.ts';

interface Need {
  readonly label: string;
  readonly hint: string;
  readonly read: (text: string) => QuoteRequest;
}

const need = (label: string, hint: string, read: Need['read']): Need => ({ label, hint, read });

const option = (field: keyof typeof OPTION_SYNTAX, label: string, hint: string) =>
  need(label, hint, (text) => ({ [field]: OPTION_SYNTAX[field].parse(text, Date.now()) }));

export const NEEDS = {
  cpus: option('cpus', 'CPUs', '1 by default.'),
  time: option('limitSeconds', 'Time limit', 'Such as 20m. The job is stopped then.'),
  deadline: option('deadline', 'Deadline', 'Such as 3h, 17:00 or 2030-01-31 17:00.'),
  budget: option('budget', 'Budget', 'The most to spend.'),
  name: need('Name', 'By default, the first word of the command.', (name) => ({ name })),
  directory: need('Directory', 'On the broker’s machine; by default, its own.', (directory) => ({
    directory,
  })),
  memory: option('memoryBytes', 'Memory', 'Such as 4G.'),
  gpus: need('GPUs', 'Such as 2 or a100:2. None by default.', parseGpus),
  array: need('Array', 'Such as 1-100. Each task gets $GRIDLARK_TASK.', (array) => {
    parseArray(array);
    return { array };
  }),
  after: need('After', 'The ids of jobs that must complete first.', (text) => ({
    after: parseList(text),
  })),
  site: option('site', 'Site', 'Any, by default.'),
  features: option('features', 'Features', 'Those that the pool must have.'),
  priority: option('priority', 'Priority', 'From 0 to 100; 50 by default.'),
  retries: option('retries', 'Retries', 'More attempts, if the job fails.'),
};

export type NeedName = keyof typeof NEEDS;
export type Typed = Partial<Record<NeedName, string>>;

export function readNeeds(typed: Typed): { needs: QuoteRequest; errors: Typed } {
  const needs: QuoteRequest = {};
  const errors: Typed = {};
  for (const [name, text] of Object.entries(typed) as [NeedName, string][]) {
    try {
      if (text.trim()) Object.assign(needs, NEEDS[name].read(text.trim()));
    } catch (error) {
      errors[name] = messageOf(error);
    }
  }
  return { needs, errors };
}

export function requireNeeds(typed: Typed): QuoteRequest {
  const { needs, errors } = readNeeds(typed);
  const [wrong] = Object.entries(errors) as [NeedName, string][];
  if (wrong) throw badInput(`${NEEDS[wrong[0]].label}: ${wrong[1]}`);
  return needs;
}

/** A shell reads the command, so the job would otherwise be named `sh`. */
export function workOf(script: string): Pick<QuoteRequest, 'command' | 'name'> {
  const [program = ''] = script.trim().split(/\s/);
  if (!program) return {};
  return { command: ['sh', '-c', script], name: program.split('/').findLast(Boolean) };
}
