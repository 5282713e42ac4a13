import { Option, type Command } from 'commander';
import type { QuoteRequest } from '../../api/schemas.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import { OPTION_ROWS, optionsFrom, parseVariable } from '../../job-options/syntax.ts';
import type { DependencyKind } from '../../model/dependencies.ts';
import { badInput } from '../../model/errors.ts';
import { parseList } from '../../model/units.ts';
import { scriptRequest } from '../submit/sbatch-script.ts';
import { requireUtf8Directory } from '../submit/not-utf8.ts';
import { flag, list } from './readers.ts';

/** What `submit` and `quote` both take. */
export interface JobFlags extends Pick<QuoteRequest, DependencyKind> {
  readonly name?: string;
  readonly array?: string;
  readonly eachLine?: string;
  readonly sweep?: string;
  readonly input?: string[];
  readonly output?: string[];
}

/** The readers of the flags that may be given several times, by their options' parsers. */
const REPEATABLE = new Map<unknown, unknown>([
  [parseList, list],
  [parseVariable, variables],
]);

export function withJobOptionFlags(command: Command): Command {
  for (const { name, value, help, negation, parse } of OPTION_ROWS) {
    const read = REPEATABLE.get(parse) ?? flag((text) => parse(text, Date.now()));
    if (value) command.option(`--${name} <${value}>`, help, read as (text: string) => unknown);
    else command.option(`--${name}`, help);
    if (negation) command.option(`--no-${name}`, negation);
  }
  return command;
}

export function optionsInFlags(flags: object): AskedOptions {
  return optionsFrom((name) => flags[new Option(`--${name}`).attributeName() as keyof object]);
}

export function withJobFlags(command: Command): Command {
  command.passThroughOptions().option('--name <name>', "(default: the program's)");
  withJobOptionFlags(command)
    .option(
      '--array <tasks>',
      'run a task for each number, such as 1-100, or 1-100%10 for ten at a time',
    )
    .addOption(
      new Option(
        '--each-line <file>',
        "run a task for each line: as the command's last argument, or with no command in a shell",
      ).conflicts('array'),
    )
    .addOption(
      new Option(
        '--sweep <file>',
        'run a task for each row of a CSV file, with {column} filled in; --array picks rows',
      ).conflicts('eachLine'),
    );
  return withDependencyFlags(command)
    .option('--input <path>', 'a file or directory to carry to the site; repeat for more', each)
    .option('--output <path>', "one to bring back; in an array, {task} is the task's number", each);
}

export function withDependencyFlags(command: Command): Command {
  return command
    .option('--after <ids>', 'wait for these jobs to complete', list)
    .option('--after-any <ids>', 'wait for these jobs to end, in any way', list)
    .option('--after-failure <ids>', 'run only if these jobs end without completing', list)
    .option(
      '--after-each <ids>',
      'each task waits for the task of its number in these arrays',
      list,
    );
}

/** @param verb says what the command does to a job. */
export function withRefusalFlags(command: Command, verb: string): Command {
  return command
    .addOption(
      new Option(
        '--accept-offer',
        'if the deadline or budget is refused, take the first counter-offer',
      ).conflicts('bestEffort'),
    )
    .addOption(
      new Option(
        '--best-effort',
        `${verb} the job even if its deadline or budget is refused`,
      ).conflicts('firm'),
    );
}

export function dependenciesInFlags(flags: JobFlags): Pick<QuoteRequest, DependencyKind> {
  const { after, afterAny, afterFailure, afterEach } = flags;
  return { after, afterAny, afterFailure, afterEach };
}

/** The request for a command and its flags. Flags override what a batch script asks for. */
export async function jobRequestOf(command: string[], flags: JobFlags): Promise<QuoteRequest> {
  const { name, array, input: inputs, output: outputs, eachLine, sweep } = flags;
  const dependencies = dependenciesInFlags(flags);
  requireUtf8Directory();
  const layers = [
    { directory: process.cwd(), command: command.length > 0 ? command : undefined },
    await scriptRequest(command, (array ?? eachLine ?? sweep) !== undefined),
    eachLine === undefined
      ? {}
      : (await import('../submit/each-line.ts')).eachLineRequest(eachLine, command),
    { ...optionsInFlags(flags), ...dependencies, name, array, inputs, outputs },
  ];
  const stated = layers.flatMap((layer) => Object.entries<unknown>(layer));
  const request: QuoteRequest = Object.fromEntries(
    stated.filter(([, value]) => value !== undefined),
  );
  if (sweep !== undefined) return (await import('../submit/sweep.ts')).withSweep(request, sweep);
  if (flags.afterEach && request.array === undefined)
    throw badInput('--after-each is for an array; add --array, or use --after');
  return request;
}

/** Collects a repeated flag. Paths are not given as lists, because a file's name may hold a comma. */
function each(path: string, earlier: string[] = []): string[] {
  return [...earlier, path];
}

function variables(text: string, earlier: object = {}): object {
  return { ...earlier, ...flag(assignment)(text) };
}

function assignment(text: string): Record<string, string> {
  if (text.includes('=')) return parseVariable(text);
  const value = process.env[text];
  if (value === undefined) throw badInput(`${text} is not set here; write ${text}=VALUE`);
  return parseVariable(`${text}=${value}`);
}
