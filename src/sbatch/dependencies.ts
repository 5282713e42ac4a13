/** The value of `--dependency`. */
import type { DependencyKind } from '../model/dependencies.ts';
import { badInput } from '../model/errors.ts';

export type Dependencies = { [Kind in DependencyKind]?: string[] } & { singleton?: boolean };

const KINDS = new Map<string, DependencyKind>([
  ['afterok', 'after'],
  ['afterany', 'afterAny'],
  ['afternotok', 'afterFailure'],
  ['aftercorr', 'afterEach'],
  ['afterburstbuffer', 'afterAny'],
  ['after', 'afterAny'],
]);

/** @param warn is told of what is not honoured as written. The job then waits longer than under Slurm, and never less. */
export function parseDependencies(text: string, warn: (problem: string) => void): Dependencies {
  const found: Dependencies = {};
  if (text.includes('?')) warn('the job waits until all of these hold, and not just one');
  for (const condition of text.split(/[,?]/)) {
    const [word = '', ...ids] = /^\d/.test(condition)
      ? ['afterany', condition]
      : condition.toLowerCase().split(':');
    if (word === 'singleton') {
      found.singleton = true;
      continue;
    }
    const kind = KINDS.get(word);
    if (!kind) throw badInput(`"${word}" is not a kind of dependency; write it like afterok:12`);
    if (word === 'after') warn('the job waits until those jobs have ended, and not just begun');
    if (ids.length === 0) throw badInput(`name the jobs, as in ${word}:12`);
    (found[kind] ??= []).push(...ids.map(jobIdOf));
  }
  return found;
}

function jobIdOf(text: string): string {
  const [, id] = /^(\d+(?:[_.]\d+)?)(?:_\*)?(?:\+\d+)?$/.exec(text) ?? [];
  if (!id) throw badInput(`"${text}" is not a job's id`);
  return id.replace('_', '.');
}
