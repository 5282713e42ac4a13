/**
 * How users write each option of a job: as a flag of `submit`, `quote` and `retry`, and as a key in a job
 * file. The rows are those of `schemas.ts`, and each parser gives the API's value.
 */
import { parseDeadline } from '../model/deadline.ts';
import { badInput } from '../model/errors.ts';
import { parseGpus } from '../model/gpus.ts';
import { MAX_GRACE_SECONDS, MAX_RETRIES } from '../model/recovery.ts';
import { signalName, WARNING_SIGNALS } from '../model/signals.ts';
import {
  notNegative,
  parseBoolean,
  parseDuration,
  parseInteger,
  parseList,
  parseNumber,
  parsePriority,
  parseSize,
  positive,
  SECOND_MS,
} from '../model/units.ts';
import { VARIABLE_NAME } from '../model/words.ts';
import type { AskedOptions } from './schemas.ts';

interface OptionSyntax {
  /** The flag and the key, where they differ from the API's name. */
  readonly name?: string;
  /** What the flag's help calls its value. A switch has none. */
  readonly value?: string;
  readonly help: string;
  /** The help for a switch's `--no-` form, if it has one. */
  readonly negation?: string;
  /** Whether `parse` gives several of the API's options, by name. */
  readonly setsSeveral?: boolean;
  readonly parse: (text: string, nowMs: number) => unknown;
}

const atLeastOne = (text: string) => positive(parseInteger(text));
const count = (text: string) => notNegative(parseInteger(text));

export const OPTION_SYNTAX: Record<Exclude<keyof AskedOptions, 'gpuType'>, OptionSyntax> = {
  cpus: { value: 'n', help: 'CPUs to hold (default: 1)', parse: atLeastOne },
  nodes: {
    value: 'n',
    help: 'spread the CPUs over this many nodes of a partition',
    parse: atLeastOne,
  },
  memoryBytes: {
    name: 'memory',
    value: 'size',
    help: 'memory to hold, such as 4G',
    parse: parseSize,
  },
  gpus: {
    value: '[type:]n',
    help: 'GPUs to hold, such as 2 or a100:2',
    setsSeveral: true,
    parse: parseGpus,
  },
  limitSeconds: {
    name: 'time',
    value: 'duration',
    help: 'stop the job after this long, such as 20m',
    parse: (text) => positive(parseDuration(text)) / SECOND_MS,
  },
  priority: { value: '0-100', help: 'higher goes first (default: 50)', parse: parsePriority },
  deadline: {
    value: 'when',
    help: 'finish by then: 3h, 17:00, 5pm, "tomorrow 9:00" or an ISO time',
    parse: (text, nowMs) => new Date(parseDeadline(text, nowMs)).toISOString(),
  },
  firm: {
    help: 'accept only a firm promise for the deadline; it needs a limit',
    negation: 'accept any answer (the default)',
    parse: parseBoolean,
  },
  budget: {
    value: 'amount',
    help: 'spend no more than this',
    parse: (text) => notNegative(parseNumber(text)),
  },
  site: { value: 'name', help: 'run only at this site', parse: parseName },
  features: { value: 'a,b', help: 'features that the pool must have', parse: parseList },
  restartable: {
    help: 'let a policy stop the job and start it again elsewhere',
    parse: parseBoolean,
  },
  retries: {
    value: 'n',
    help: 'if the job fails, run it again up to this many times',
    parse: parseRetries,
  },
  requeue: {
    help: 'run the job again if its site dies or it stalls (the default)',
    negation: 'never do that',
    parse: parseBoolean,
  },
  continues: {
    name: 'continue',
    value: 'n',
    help: 'if the job is stopped at its limit, run it again up to this many times',
    parse: parseRetries,
  },
  signal: {
    value: 'name@seconds',
    help: 'warn the job before its limit, as in USR1@60',
    parse: parseSignal,
  },
  graceSeconds: {
    name: 'grace',
    value: 'duration',
    help: 'the time from TERM to KILL (default: 5s)',
    parse: parseGraceSeconds,
  },
  hold: { help: 'keep the job waiting until "gridlark release"', parse: parseBoolean },
  env: {
    value: 'name=value',
    help: 'set a variable at every site; a name alone takes your present value; repeat for more',
    parse: parseVariable,
  },
  setup: {
    value: 'commands',
    help: 'shell commands to run first, such as "module load python"',
    parse: (text) => text,
  },
};

export const OPTION_ROWS = Object.entries(OPTION_SYNTAX).map(([field, row]) => ({
  field,
  name: field,
  ...row,
}));

/** The options that are stated, under the API's names. `valueOf` gives the parsed value of a flag or a key. */
export function optionsFrom(valueOf: (name: string) => unknown): AskedOptions {
  const entries = OPTION_ROWS.flatMap(({ field, name, setsSeveral }): [string, unknown][] =>
    setsSeveral ? Object.entries(valueOf(name) ?? {}) : [[field, valueOf(name)]],
  );
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

function parseName(text: string): string {
  if (text === '') throw badInput('it must not be empty');
  return text;
}

function parseRetries(text: string): number {
  if (count(text) > MAX_RETRIES) throw badInput(`it may be at most ${MAX_RETRIES}`);
  return count(text);
}

/** As for `sbatch`, a plain number is seconds, and the default is a minute. */
function parseSignal(text: string): AskedOptions['signal'] {
  const [, word = '', before = '60'] = /^(?:B:)?([^@]*)(?:@(.*))?$/i.exec(text)!;
  const name = WARNING_SIGNALS.find((known) => known === signalName(word));
  if (!name)
    throw badInput(`write it like USR1@60; the signal is one of ${WARNING_SIGNALS.join(', ')}`);
  return { name, secondsBefore: positive(parseDuration(before)) / SECOND_MS };
}

function parseGraceSeconds(text: string): number {
  const seconds = parseDuration(text) / SECOND_MS;
  if (seconds > MAX_GRACE_SECONDS) throw badInput('it may be at most an hour');
  return seconds;
}

/** Reads `NAME=VALUE`. */
export function parseVariable(text: string): Record<string, string> {
  const [, name = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(text)!;
  if (value === undefined || !VARIABLE_NAME.test(name))
    throw badInput('write it like NAME=VALUE; a name has only letters, digits and _');
  return { [name]: value };
}
