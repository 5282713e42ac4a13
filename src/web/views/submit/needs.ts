/** The form's fields, read by the same parsers as the command line's flags. */
import type { QuoteRequest } from '../../../api/schemas.ts';
import { parseArray } from '../../../model/array.ts';
import { parseDeadline } from '../../../model/deadline.ts';
import { badInput, messageOf } from '../../../model/errors.ts';
import {
  notNegative,
  parseDuration,
  parseInteger,
  parseNumber,
  parsePriority,
  parseSize,
  positive,
  SECOND_MS,
} from '../../../model/units.ts';

interface Need {
  readonly label: string;
  readonly hint: string;
  readonly read: (text: string) => QuoteRequest;
}

const words = (text: string) => text.split(/[\s,]+/).filter(Boolean);

const need = (label: string, hint: string, read: Need['read']): Need => ({ label, hint, read });

export const NEEDS = {
  cpus: need('CPUs', '1 by default.', (text) => ({ cpus: positive(parseInteger(text)) })),
  time: need('Time limit', 'Such as 20m. The job is stopped then.', (text) => ({
    limitSeconds: positive(parseDuration(text)) / SECOND_MS,
  })),
  deadline: need('Deadline', 'Such as 3h, 17:00 or 2030-01-31 17:00.', (text) => ({
    deadline: new Date(parseDeadline(text, Date.now())).toISOString(),
  })),
  budget: need('Budget', 'The most to spend.', (text) => ({
    budget: notNegative(parseNumber(text)),
  })),
  name: need('Name', 'By default, the first word of the command.', (name) => ({ name })),
  directory: need('Directory', 'On the broker’s machine; by default, its own.', (directory) => ({
    directory,
  })),
  memory: need('Memory', 'Such as 4G.', (text) => ({ memoryBytes: parseSize(text) })),
  gpus: need('GPUs', 'None by default.', (text) => ({ gpus: notNegative(parseInteger(text)) })),
  array: need('Array', 'Such as 1-100. Each task gets $GRIDLARK_TASK.', (array) => {
    parseArray(array);
    return { array };
  }),
  after: need('After', 'The ids of jobs that must complete first.', (text) => ({
    after: words(text),
  })),
  site: need('Site', 'Any, by default.', (site) => ({ site })),
  features: need('Features', 'Those that the pool must have.', (text) => ({
    features: words(text),
  })),
  priority: need('Priority', 'From 0 to 100; 50 by default.', (text) => ({
    priority: parsePriority(text),
  })),
  retries: need('Retries', 'More attempts, if the job fails.', (text) => ({
    retries: notNegative(parseInteger(text)),
  })),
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
