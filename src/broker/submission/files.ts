/** The files that a job declares, and what must be carried for one attempt. */
import type { JobDescription } from '../../api/schemas.ts';
import { badInput } from '../../model/errors.ts';
import { filled, type TaskValues } from '../../model/sweep.ts';
import { declaredOutputs, type Outputs } from '../../sites/files/outputs.ts';
import type { StagedFiles, StagedInput } from '../../sites/site.ts';
import { isWithin } from '../access/access.ts';
import { carriedStreams, outputsBesideStreams } from '../scripts/streams.ts';
import type { DeclaredFiles, JobRecord, NewAttempt, NewSubmission } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { inputsOf } from './inputs.ts';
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
  const within = pathFrom(directory, path);
  if (isWithin(within)) return within;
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

/** The tasks of a sweep. Each has the number of its row. */
export function rowsOf({ directory, files, tasks, rows = [] }: Rows): TaskFiles[] {
  return rows.map((row, index) => ({ directory, files, row, task: tasks?.[index] ?? index + 1 }));
}

export function stagedFiles(job: JobRecord, attempt: NewAttempt, store: Store): StagedFiles {
  const streams = carriedStreams(job, attempt);
  const declared = taskPaths(job, 'outputs');
  const outputPatterns = declared.flatMap(({ path, pattern }) =>
    pattern ? { path, pattern } : [],
  );
  const outputs = {
    outputs: outputsBesideStreams(job, [...new Set(declared.map(({ path }) => path))]),
    ...(outputPatterns.length > 0 && { outputPatterns }),
  };
  return {
    inputs: [...inputsOf(job, store), ...earlierOutputs(job, attempt, outputs, store)],
    ...outputs,
    ...(streams.length > 0 && { streams }),
  };
}

/** What the job's earlier attempts wrote, from which this one can go on. An older file of the same name is not that. */
function earlierOutputs(
  { id, directory }: JobRecord,
  attempt: NewAttempt,
  outputs: Outputs,
  store: Store,
): StagedInput[] {
  if (attempt.number === 1) return [];
  // An attempt that never began is recorded as taking no time.
  const firstRun = store.attempts
    .of(id)
    .find(
      ({ number, exitCode, startedMs, endedMs }) =>
        number < attempt.number && (exitCode !== null || (endedMs ?? 0) > startedMs),
    );
  if (!firstRun) return [];
  const only = { directory, isOptional: true, changedSinceMs: firstRun.startedMs };
  return declaredOutputs(outputs).map((output) => ({ ...output, ...only }));
}

export function pathsOf(
  job: Pick<JobRecord, 'files'> & TaskValues,
  which: 'inputs' | 'outputs',
): string[] {
  return (job.files?.[which] ?? []).map((path) => filled(path, job));
}
