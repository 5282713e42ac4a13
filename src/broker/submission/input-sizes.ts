import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Awaiting } from '../../model/dependencies.ts';
import { badInput, messageOf, systemCode } from '../../model/errors.ts';
import { namesToCarry } from '../../sites/files/own-files.ts';
import { pathsFound } from '../../sites/files/search.ts';
import type { StagedInput } from '../../sites/site.ts';
import type { NewSubmission } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { rowsOf } from './files.ts';
import { inputsOf } from './inputs.ts';
import { taskPaths, type TaskFiles } from './task-paths.ts';

const STATS_AT_ONCE = 64;

/** Measures inputs for one request, each path once. */
export class InputSizes {
  private readonly known = new Map<string, Promise<number>>();

  constructor(private readonly store: Store) {}

  /**
   * What one task has to carry in: for a sweep the row with most, and for another array its first task.
   * A missing input is refused, with its row, unless the job `waits` for others, which may yet write it.
   */
  async of(
    submission: Pick<NewSubmission, 'directory' | 'files' | 'tasks' | 'rows'> & Awaiting,
    waits: boolean,
  ): Promise<number> {
    let largest = { task: submission.tasks?.[0] ?? null } as Pick<TaskFiles, 'task' | 'row'>;
    let mostBytes = -1;
    for (const task of rowsOf(submission)) {
      const { directory, row } = task;
      const own = taskPaths(task, 'inputs').map((input) => ({ ...input, directory }));
      const bytes = await this.total(own, waits, `row ${task.task}: `);
      if (bytes > mostBytes) [largest, mostBytes] = [{ task: task.task, row }, bytes];
    }
    return this.total(inputsOf({ ...submission, ...largest }, this.store), waits);
  }

  private async total(inputs: readonly StagedInput[], waits: boolean, where = '') {
    let bytes = 0;
    for (const input of inputs) {
      const key = JSON.stringify([input.directory, input.path, input.pattern]);
      if (!this.known.has(key)) this.known.set(key, sizeOfInput(input));
      try {
        bytes += await this.known.get(key)!;
      } catch (error) {
        if (!waits)
          throw badInput(`${where}cannot read the input "${input.path}": ${messageOf(error)}`);
      }
    }
    return bytes;
  }
}

async function sizeOfInput(input: StagedInput): Promise<number> {
  const { directory, path, pattern } = input;
  const paths = pattern === undefined ? [path] : await pathsFound(directory, input);
  if (paths.length === 0) throw new Error('nothing matches it');
  let bytes = 0;
  for (const each of paths) bytes += await sizeOf(join(directory, each));
  return bytes;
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
