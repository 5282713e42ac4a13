/** What a job runs, in the form by which a policy finds its earlier runs. It is stored with the job. */
import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import type { Work } from '../../model/job.ts';
import { commandOf } from '../attempts/command.ts';
import { taskAt, type Environment, type NewSubmission, type Task } from '../store/records.ts';
import { inStandardOrder, outlineOf } from './arguments.ts';
import { launcherAt } from './launchers.ts';
import { filesNamedIn, type NamedFile } from './named-files.ts';
import { fileProgram, programOf, type Program } from './program.ts';
import { simpleCommand } from './shell-line.ts';
import type { Sources, Surroundings } from './surroundings.ts';

const LONGEST_LABEL = 40;
/** How many tasks' own arguments are searched for files and variables. */
const MOST_TASKS_SEARCHED = 1000;
const SHELL = /(^|\/)(ba)?sh$/;
const TASK_VARIABLE = /GRIDLARK_TASK|SLURM_ARRAY_TASK_ID/;
const MOST_CONFIGURATIONS = 8;
/** The sizes of files that are named after so many words are added together. */
const MOST_PLACES = 24;

/** For a quote that names no command. No digest is empty, so it matches no run. */
export const UNKNOWN_WORK: Work = { program: '', label: 'this job', variant: '' };

type Runnable = Pick<NewSubmission, 'command' | 'directory' | 'script' | 'arguments' | 'files'> &
  Partial<Pick<NewSubmission, 'tasks' | 'rows'>>;

const NO_TASK = taskAt({}, 0);

/** All that the work of a submission's tasks follows from. */
export type WorkSource = Runnable & Pick<NewSubmission, 'work' | 'surroundings'>;

export function sourcesOf(runnable: Runnable): Sources {
  const { command, script } = runnable;
  if (command.length === 0) return { scripts: [], named: [], texts: [] };
  const own = runnable.arguments?.slice(0, MOST_TASKS_SEARCHED);
  const tasks = (own ?? runnable.rows?.slice(0, MOST_TASKS_SEARCHED))?.map((_, index) =>
    taskAt(runnable, index),
  );
  const commands = (tasks ?? [NO_TASK]).map((task) => parse(runnable, task));
  return {
    scripts: script ? [] : [...new Set(commands.flatMap(({ program }) => program.files))],
    named: [...new Set(commands.flatMap(({ named }) => named.map(({ path }) => path)))],
    texts: [...command, ...(own ?? []), script?.text ?? ''],
  };
}

/** The work of a submission, apart from its tasks' own arguments. */
export function workOf(
  submission: Runnable & Pick<NewSubmission, 'tasks'>,
  surroundings?: Surroundings,
): Work {
  const { command, script, tasks } = submission;
  if (command.length === 0) return UNKNOWN_WORK;
  const work = workWith(
    submission,
    NO_TASK,
    surroundings,
    script ? digest([script.text]) : undefined,
  );
  if (!tasks) return work;
  const lastTask = tasks.reduce((last, task) => Math.max(last, task), 0);
  const namesTask = command.some((word) => TASK_VARIABLE.test(word)) || undefined;
  return { ...work, lastTask, namesTask };
}

/** @param index of the task in its array. */
export function taskWork(source: WorkSource, index: number): Work {
  const { command, script, work, surroundings } = source;
  if (!(source.arguments ?? source.rows) || command.length === 0) return work;
  return workWith(
    source,
    taskAt(source, index),
    surroundings,
    script ? work.edition?.split(' ')[0] : undefined,
  );
}

/** The same work with a job's own variables, which may change its run time as its arguments do. */
export function withVariables(work: Work, variables: Environment | undefined): Work {
  const assignments = Object.entries(variables ?? {}).map((pair) => pair.join('='));
  if (assignments.length === 0 || work === UNKNOWN_WORK) return work;
  const { shape, numbers } = outlineOf(assignments.sort());
  return {
    ...work,
    variant: digest([work.variant, assignments]),
    variables: digest([work.variables, assignments]),
    shape: digest([work.shape, shape]),
    numbers: numbers.length > 0 ? [...(work.numbers ?? []), ...numbers] : work.numbers,
  };
}

/** One task's program, its words in the form in which they are compared, and the inputs that they may name. */
function parse(runnable: Runnable, task: Task) {
  const { command, directory, files } = runnable;
  const program = programRunBy(runnable, task);
  const written = withoutShell(commandOf({ command, ...task }));
  const words = inStandardOrder(withoutInterpreter(written, program, directory));
  const others = [
    ...program.files,
    ...(files?.outputs ?? []).map((path) => resolve(directory, path)),
  ];
  const isInput = ({ path }: NamedFile) =>
    !others.some((other) => `${path}/`.startsWith(`${other}/`));
  return { program, words, named: filesNamedIn(words, directory).filter(isInput) };
}

function programRunBy({ command, directory, script }: Runnable, task: Task): Program {
  if (script) return fileProgram(command[0]!, directory);
  return programOf(commandOf({ command, ...task }), { directory, argument: task.argument });
}

/** @param scriptEdition that of a batch script, whose text comes with the request. */
function workWith(
  runnable: Runnable,
  task: Task,
  surroundings: Surroundings | undefined,
  scriptEdition: string | undefined,
): Work {
  const { program, words, named } = parse(runnable, task);
  const editions = program.files.flatMap((path) => surroundings?.files.get(path)?.edition ?? []);
  const ofScripts = scriptEdition ?? (editions.length > 0 ? digest(editions) : '');
  const { configurations, sizes } = inputsOf(named, surroundings, runnable.files?.inputBytes);
  const edition = [ofScripts, ...configurations].join(' ') || undefined;
  const assignments = surroundings?.variables ?? [];
  const variables = assignments.length > 0 ? digest(assignments) : undefined;
  const { shape, numbers } = outlineOf([...assignments, ...words]);
  // An input that has doubled makes another command of it.
  const magnitudes = sizes.map((bytes) => Math.floor(Math.log2(bytes)));
  return {
    program: digest(program.identity),
    label: shortened(program.label),
    variant: digest([words, edition, variables, magnitudes]),
    edition,
    variables,
    shape: digest(shape),
    numbers: numbers.length > 0 ? numbers : undefined,
    sizes: sizes.length > 0 ? sizes : undefined,
  };
}

/** For `Work.edition` and `Work.sizes`. The first word names no input, so its place is for the declared ones. */
function inputsOf(named: readonly NamedFile[], found: Surroundings | undefined, declaredBytes = 0) {
  const configurations: string[] = [];
  const sizes = declaredBytes > 0 ? [declaredBytes] : [];
  for (const { path, place } of named) {
    const file = found?.files.get(path);
    if (!file) continue;
    const at = Math.min(place, MOST_PLACES);
    while (sizes.length <= at) sizes.push(0);
    sizes[at]! += Math.max(1, file.bytes);
    if (file.edition && configurations.length < MOST_CONFIGURATIONS)
      configurations.push(`${digest([path])}:${digest([file.edition])}`);
  }
  return { configurations, sizes };
}

/** The script is the program, so `sh train.sh` is `./train.sh`. */
function withoutInterpreter(words: readonly string[], { files }: Program, directory: string) {
  const [script] = files;
  const at = script ? words.findIndex((word) => resolve(directory, word) === script) : -1;
  if (at < 0) return words;
  const isKept = (_: string, index: number) => launcherAt(words, index)?.launcher.runs !== 'script';
  return [...words.slice(0, at).filter(isKept), script!, ...words.slice(at + 1)];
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
