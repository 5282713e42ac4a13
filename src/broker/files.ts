/** The files that a job declares, and what must be carried for one attempt. */
import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join, normalize, relative, resolve } from 'node:path';
import type { WorkRequest } from '../api/schemas.ts';
import { badInput, messageOf } from '../model/errors.ts';
import { namesToCarry } from '../sites/files/own-files.ts';
import type { StagedFiles } from '../sites/site.ts';
import { isWithin } from './access.ts';
import { outputFiles } from './command.ts';
import type { DeclaredFiles, JobRecord } from './store/records.ts';
import type { Store } from './store/store.ts';

type Input = StagedFiles['inputs'][number];

export function declaredFiles(
  { inputs = [], outputs = [] }: Pick<WorkRequest, 'inputs' | 'outputs'>,
  directory: string,
): DeclaredFiles | null {
  if (inputs.length + outputs.length === 0) return null;
  const inside = (path: string) => {
    const within = relative(directory, resolve(directory, path));
    if (isWithin(within)) return within || '.';
    throw badInput(
      `"${path}" is outside the job's directory, ${directory}; submit from a directory that holds it`,
    );
  };
  const all = (paths: readonly string[]) => [...new Set(paths.map(inside))];
  return { inputs: all(inputs), outputs: all(outputs), inputBytes: 0 };
}

/**
 * Weighs what a job must carry, going by its first task. An input that is missing is refused, unless
 * the job waits for others, which may yet write it.
 */
export function weighed(
  files: DeclaredFiles,
  job: Pick<JobRecord, 'directory' | 'task' | 'after'> & { readonly waits: boolean },
  store: Store,
): DeclaredFiles {
  let inputBytes = 0;
  for (const { directory, path } of inputsOf({ ...job, files }, store)) {
    try {
      inputBytes += sizeOf(join(directory, path));
    } catch (error) {
      if (!job.waits) throw badInput(`cannot read the input "${path}": ${messageOf(error)}`);
    }
  }
  return { ...files, inputBytes };
}

export function stagedFiles(job: JobRecord, store: Store): StagedFiles {
  const streams = Object.values(outputFiles(job)).flatMap((path) => (path ? normalize(path) : []));
  const outputs = new Set([...pathsOf(job, 'outputs'), ...streams.filter(isWithin)]);
  return { inputs: inputsOf(job, store), outputs: [...outputs] };
}

/** The job's own inputs, and the outputs of the jobs that it waits for. */
function inputsOf(job: Pick<JobRecord, 'directory' | 'task' | 'after' | 'files'>, store: Store) {
  const predecessors = job.after.flatMap((id) => store.jobs({ id }));
  const inputs = new Map<string, Input>();
  for (const path of pathsOf(job, 'inputs')) inputs.set(path, { directory: job.directory, path });
  for (const earlier of predecessors) {
    for (const path of pathsOf(earlier, 'outputs'))
      inputs.set(path, { directory: earlier.directory, path });
  }
  return [...inputs.values()];
}

export function pathsOf(
  { files, task }: Pick<JobRecord, 'files' | 'task'>,
  which: 'inputs' | 'outputs',
): string[] {
  const paths = files?.[which] ?? [];
  return paths.map((path) => (task === null ? path : path.replaceAll('{task}', String(task))));
}

/** Links are followed, as they are when the files are sent. */
function sizeOf(path: string, ancestors: readonly string[] = []): number {
  const stats = ancestors.length === 0 ? statSync(path) : statSync(path, { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats?.size ?? 0;
  const real = realpathSync(path);
  if (ancestors.includes(real)) return 0;
  return namesToCarry(readdirSync(real)).reduce(
    (bytes, name) => bytes + sizeOf(join(real, name), [...ancestors, real]),
    0,
  );
}
