/** The files that a job declares, and what must be carried for one attempt. */
import type { JobDescription } from '../../api/schemas.ts';
import { badInput } from '../../model/errors.ts';
import { filled, type TaskValues } from '../../model/sweep.ts';
import { MOST_CHOICES } from '../../sites/files/braces.ts';
import { declaredOutputs, type Outputs } from '../../sites/files/outputs.ts';
import { expanded, within, type DeclaredPath } from '../../sites/files/patterns.ts';
import type { StagedFiles, StagedInput } from '../../sites/site.ts';
import { isWithin } from '../access/access.ts';
import { carriedStreams, outputsBesideStreams } from '../scripts/streams.ts';
import type {
  AttemptRecord,
  DeclaredFiles,
  JobRecord,
  NewAttempt,
  NewSubmission,
} from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { inputsOf } from './inputs.ts';
import { hasRun, LeftFiles, outputListPath } from './left-files.ts';
import { pathFrom, taskPaths, type TaskFiles } from './task-paths.ts';

type Rows = Pick<NewSubmission, 'directory' | 'files' | 'tasks' | 'rows'>;

/** @param outputPatterns are given for a forwarded job, whose other paths are all plain names. */
export function declaredFiles(
  { inputs = [], outputs = [] }: Pick<JobDescription, 'inputs' | 'outputs'>,
  directory: string,
  outputPatterns?: Outputs['outputPatterns'],
): DeclaredFiles | null {
  if (inputs.length + outputs.length === 0) return null;
  const all = (paths: readonly string[]) => [
    ...new Set(paths.map((path) => inside(directory, path))),
  ];
  return {
    inputs: all(inputs),
    outputs: all(outputs),
    inputBytes: 0,
    ...(outputPatterns && { outputPatterns }),
  };
}

function inside(directory: string, path: string, where = ''): string {
  const inner = pathFrom(directory, path);
  if (isWithin(inner)) return inner;
  throw badInput(
    `${where}"${path}" is outside the job's directory, ${directory}; submit from a directory that holds it`,
  );
}

/** Refuses a sweep in which a row's values make a path empty, or lead it out of the job's directory. It reads no file. */
export function requireRowsInside(submission: Rows): void {
  const { directory, files } = submission;
  const templates = [...(files?.inputs ?? []), ...(files?.outputs ?? [])];
  for (const task of rowsOf(submission)) {
    const where = `row ${task.task}: `;
    for (const template of templates) {
      const path = filled(template, task);
      if (path === '') throw badInput(`${where}the path "${template}" is empty`);
      inside(directory, path, where);
    }
  }
}

/** Refuses braces that could match nothing, so that the job does not learn of it after it has run. */
export function requireSoundBraces(submission: Rows): void {
  const { directory, files, tasks } = submission;
  const templates = [...(files?.inputs ?? []), ...(files?.outputs ?? [])];
  if (!templates.some((template) => template.includes(',') || template.includes('..'))) return;
  // A task's number can end a range, so the first and the last stand for all.
  const ends = [tasks?.[0], tasks?.at(-1)].map((task) => ({
    directory,
    files,
    task: task ?? null,
  }));
  for (const task of submission.rows ? rowsOf(submission) : ends) {
    const paths = [...taskPaths(task, 'inputs'), ...taskPaths(task, 'outputs')];
    for (const { path, pattern } of paths) {
      const choices = pattern === undefined ? [] : expanded(pattern);
      if (!choices)
        throw badInput(
          `the braces in "${path}" give more than ${MOST_CHOICES} choices; use * instead`,
        );
      const outside = choices.find((choice) => choice.startsWith('/') || !isWithin(choice));
      if (outside !== undefined)
        throw badInput(
          `the braces in "${path}" give "${outside}", which is not a path within the job's directory`,
        );
    }
  }
}

/** The tasks of a sweep. Each has the number of its row. */
export function rowsOf({ directory, files, tasks, rows = [] }: Rows): TaskFiles[] {
  return rows.map((row, index) => ({ directory, files, row, task: tasks?.[index] ?? index + 1 }));
}

export function stagedFiles(
  job: JobRecord,
  attempt: NewAttempt,
  store: Store,
  logDirectory: string,
): StagedFiles {
  const streams = carriedStreams(job, attempt);
  const declared = taskPaths(job, 'outputs');
  const outputPatterns = declared.flatMap(({ path, pattern }) =>
    pattern ? { path, pattern } : [],
  );
  const outputs = {
    outputs: outputsBesideStreams(job, [...new Set(declared.map(({ path }) => path))]),
    ...(outputPatterns.length > 0 && { outputPatterns }),
  };
  const leftFiles = new LeftFiles(store, logDirectory);
  const inputs = inputsOf(job, store, leftFiles);
  const earlier = attempt.number === 1 ? [] : store.attempts.of(job.id);
  const runs = earlier.filter((each) => each.number < attempt.number && hasRun(each));
  return {
    inputs: goingOnFrom(runs, inputs, job.directory, declaredOutputs(outputs), leftFiles),
    ...outputs,
    ...(streams.length > 0 && { streams }),
    ...(declared.length > 0 && { outputListPath: outputListPath(logDirectory, attempt) }),
  };
}

/** Adds to a job's inputs what its earlier attempts left, from which this one can go on. An older file of the same name is not that. */
function goingOnFrom(
  runs: readonly AttemptRecord[],
  inputs: readonly StagedInput[],
  directory: string,
  outputs: readonly DeclaredPath[],
  leftFiles: LeftFiles,
): readonly StagedInput[] {
  if (!runs[0]) return inputs;
  const tests = outputs.map(within);
  // An earlier attempt may have removed an input that is also an output.
  const mayBeGone = (input: StagedInput) =>
    input.directory === directory && tests.some((holds) => holds(input.path));
  const left = () => leftFiles.byAttempts(runs).then((paths) => paths && new Set(paths));
  const only = { directory, isOptional: true, left, changedSinceMs: runs[0].startedMs };
  return [
    ...inputs.map((input) => (mayBeGone(input) ? { ...input, isOptional: true } : input)),
    ...outputs.map((output) => ({ ...output, ...only })),
  ];
}

export function pathsOf(
  job: Pick<JobRecord, 'files'> & TaskValues,
  which: 'inputs' | 'outputs',
): string[] {
  return (job.files?.[which] ?? []).map((path) => filled(path, job));
}
