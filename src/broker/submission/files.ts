/** The files that a job declares, and what must be carried for one attempt. */
import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { JobDescription } from '../../api/schemas.ts';
import { badInput, messageOf, systemCode } from '../../model/errors.ts';
import { filled, type TaskValues } from '../../model/sweep.ts';
import { namesToCarry } from '../../sites/files/own-files.ts';
import type { StagedFiles } from '../../sites/site.ts';
import { isWithin } from '../access/access.ts';
import { carriedStreams, outputsBesideStreams } from '../scripts/streams.ts';
import type { DeclaredFiles, JobRecord, NewAttempt } from '../store/records.ts';
import type { Store } from '../store/store.ts';

const STATS_AT_ONCE = 64;

type Input = StagedFiles['inputs'][number];

export function declaredFiles(
  { inputs = [], outputs = [] }: Pick<JobDescription, 'inputs' | 'outputs'>,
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

/** Measures inputs for one request, each path once. */
export class InputSizes {
  private readonly known = new Map<string, Promise<number>>();

  constructor(private readonly store: Store) {}

  /** The size of a job's inputs. A missing one is refused, unless the job waits for others, which may yet write it. */
  async of(
    job: Pick<JobRecord, 'directory' | 'task' | 'after' | 'files'>,
    waits: boolean,
  ): Promise<number> {
    let bytes = 0;
    for (const { directory, path } of inputsOf(job, this.store)) {
      const whole = join(directory, path);
      if (!this.known.has(whole)) this.known.set(whole, sizeOf(whole));
      try {
        bytes += await this.known.get(whole)!;
      } catch (error) {
        if (!waits) throw badInput(`cannot read the input "${path}": ${messageOf(error)}`);
      }
    }
    return bytes;
  }
}

export function stagedFiles(job: JobRecord, attempt: NewAttempt, store: Store): StagedFiles {
  const streams = carriedStreams(job, attempt);
  return {
    inputs: inputsOf(job, store),
    outputs: outputsBesideStreams(job, [...new Set(pathsOf(job, 'outputs'))]),
    ...(streams.length > 0 && { streams }),
  };
}

/** The job's own inputs, and the outputs of the jobs that it waits for. */
function inputsOf(job: Pick<JobRecord, 'directory' | 'task' | 'after' | 'files'>, store: Store) {
  const inputs = new Map<string, Input>();
  for (const path of pathsOf(job, 'inputs')) inputs.set(path, { directory: job.directory, path });
  for (const id of job.after) {
    const [earlier] = store.jobs({ id, limit: 1 });
    if (!earlier?.files?.outputs.length) continue;
    const { directory, files, submissionId } = earlier;
    for (const task of earlier.id === id ? [earlier] : store.tasksOf(submissionId))
      for (const path of pathsOf({ ...task, files }, 'outputs'))
        inputs.set(path, { directory, path });
  }
  return [...inputs.values()];
}

export function pathsOf(
  job: Pick<JobRecord, 'files'> & TaskValues,
  which: 'inputs' | 'outputs',
): string[] {
  return (job.files?.[which] ?? []).map((path) => filled(path, job));
}

/** The size of a file or a directory. Links are followed, as they are when the files are sent. */
async function sizeOf(path: string): Promise<number> {
  const stats = await stat(path);
  return stats.isDirectory() ? sizeOfTree(path, []) : stats.size;
}

async function sizeOfTree(path: string, ancestors: readonly string[]): Promise<number> {
  const real = await realpath(path);
  if (ancestors.includes(real)) return 0;
  const names = namesToCarry(await readdir(real));
  let bytes = 0;
  for (let at = 0; at < names.length; at += STATS_AT_ONCE) {
    const paths = names.slice(at, at + STATS_AT_ONCE).map((name) => join(real, name));
    for (const [index, stats] of (await Promise.all(paths.map(statIfPresent))).entries())
      bytes += stats?.isDirectory()
        ? await sizeOfTree(paths[index]!, [...ancestors, real])
        : (stats?.size ?? 0);
  }
  return bytes;
}

function statIfPresent(path: string): Promise<Stats | undefined> {
  return stat(path).catch((error: unknown) => {
    if (systemCode(error) === 'ENOENT') return undefined;
    throw error;
  });
}
