/** What a job runs, in the form by which a policy finds its earlier runs. It is stored with the job. */
import { hash } from 'node:crypto';
import type { Work } from '../../model/job.ts';
import { commandOf } from '../attempts/command.ts';
import type { NewSubmission } from '../store/records.ts';
import { outlineOf } from './arguments.ts';
import { fileProgram, programOf, type Program } from './program.ts';
import { simpleCommand } from './shell-line.ts';
import type { Surroundings } from './surroundings.ts';

const LONGEST_LABEL = 40;
/** How many tasks' own arguments are searched for scripts and variables. */
const MOST_TASKS_SEARCHED = 1000;
const SHELL = /(^|\/)(ba)?sh$/;

/** For a quote that names no command. No digest is empty, so it matches no run. */
export const UNKNOWN_WORK: Work = { program: '', label: 'this job', variant: '' };

type Runnable = Pick<NewSubmission, 'command' | 'directory' | 'script' | 'arguments'>;

/** All that the work of a submission's tasks follows from. */
export type WorkSource = Runnable & Pick<NewSubmission, 'work' | 'surroundings'>;

/** Where a submission's surroundings are to be found: in these files, and by the names in these texts. */
export function sourcesOf(runnable: Runnable): { paths: string[]; texts: string[] } {
  const { command, script } = runnable;
  if (command.length === 0) return { paths: [], texts: [] };
  const own = runnable.arguments?.slice(0, MOST_TASKS_SEARCHED);
  const texts = [...command, ...(own ?? []), script?.text ?? ''];
  if (script) return { paths: [], texts };
  const paths = (own ?? [null]).flatMap((argument) => programRunBy(runnable, argument).files);
  return { paths: [...new Set(paths)], texts };
}

/** The work of a submission, apart from its tasks' own arguments. */
export function workOf(runnable: Runnable, surroundings?: Surroundings): Work {
  const { command, script } = runnable;
  if (command.length === 0) return UNKNOWN_WORK;
  return workWith(runnable, null, surroundings, script ? digest([script.text]) : undefined);
}

/** @param index of the task in its array. */
export function taskWork(source: WorkSource, index: number): Work {
  const { command, script, work, surroundings } = source;
  const argument = source.arguments?.[index];
  if (argument === undefined || command.length === 0) return work;
  return workWith(source, argument, surroundings, script ? work.edition : undefined);
}

function programRunBy({ command, directory, script }: Runnable, argument: string | null): Program {
  if (script) return fileProgram(command[0]!, directory);
  return programOf(commandOf({ command, argument }), { directory, argument });
}

/** @param scriptEdition that of a batch script, whose text comes with the request. */
function workWith(
  runnable: Runnable,
  argument: string | null,
  surroundings: Surroundings | undefined,
  scriptEdition: string | undefined,
): Work {
  const { identity, label, files } = programRunBy(runnable, argument);
  const editions = files.flatMap((path) => surroundings?.editions.get(path) ?? []);
  const edition = scriptEdition ?? (editions.length > 0 ? digest(editions) : undefined);
  const assignments = surroundings?.variables ?? [];
  const variables = assignments.length > 0 ? digest(assignments) : undefined;
  const words = withoutShell(commandOf({ command: runnable.command, argument }));
  const { shape, numbers } = outlineOf([...assignments, ...words]);
  return {
    program: digest(identity),
    label: shortened(label),
    variant: digest([words, edition, variables]),
    edition,
    variables,
    shape: digest(shape),
    numbers: numbers.length > 0 ? numbers : undefined,
  };
}

/** A job file gives each line to a shell. A simple command is the same without it, unless it redirects its input. */
function withoutShell(command: readonly string[]): readonly string[] {
  const [shell = '', flag, line = ''] = command;
  const isLine = command.length === 3 && SHELL.test(shell) && flag === '-c' && !line.includes('<');
  return (isLine ? simpleCommand(line) : undefined) ?? command;
}

function digest(parts: readonly unknown[]): string {
  return hash('sha256', JSON.stringify(parts), 'base64url').slice(0, 11);
}

function shortened(label: string): string {
  if (label.length <= LONGEST_LABEL) return label;
  // The cut must not leave half of a character.
  return `${label.slice(0, LONGEST_LABEL - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}
