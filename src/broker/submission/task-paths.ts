/** A job's declared paths, with one task's values filled in. */
import { relative, resolve } from 'node:path';
import { filled, PLACEHOLDER, valueNamed, type TaskValues } from '../../model/sweep.ts';
import { declaredOutputs } from '../../sites/files/outputs.ts';
import {
  escaped,
  hasChoice,
  hasWildcard,
  selfContained,
  type DeclaredPath,
} from '../../sites/files/patterns.ts';
import type { JobRecord } from '../store/records.ts';

export type TaskFiles = Pick<JobRecord, 'directory' | 'files'> & TaskValues;

/** One spelling for a path, counted from the directory. */
export const pathFrom = (directory: string, path: string) =>
  relative(directory, resolve(directory, path)) || '.';

export function taskPaths(job: TaskFiles, which: 'inputs' | 'outputs'): DeclaredPath[] {
  const { files, directory } = job;
  if (!files) return [];
  // The broker that forwarded the job has said what is a pattern.
  if (files.outputPatterns)
    return which === 'outputs' ? declaredOutputs(files) : files.inputs.map((path) => ({ path }));
  return files[which].map((template) => {
    const text = filled(template, job);
    const path = text === template ? text : pathFrom(directory, text);
    const pattern =
      hasWildcard(template) || hasChoice(template) || hasChoice(text)
        ? patternOf(template, job)
        : undefined;
    return pattern === undefined
      ? { path }
      : { path, pattern: pathFrom(escaped(directory), pattern) };
  });
}

/** A value is only text: it has no wildcards or choices, and brackets around it are not a set. */
function patternOf(template: string, values: TaskValues): string | undefined {
  const texts: string[] = [];
  let [pattern, from] = ['', 0];
  const addUpTo = (end: number) => {
    const text = template.slice(from, end);
    texts.push(text);
    // An empty value must not join two stars into `**`.
    pattern += selfContained(pattern.endsWith('*') ? text.replace(/^\*+/, '') : text);
  };
  for (const { 0: placeholder, 1: name = '', index } of template.matchAll(PLACEHOLDER)) {
    const value = valueNamed(name, values);
    if (value === undefined) continue;
    addUpTo(index);
    pattern += escaped(value);
    from = index + placeholder.length;
  }
  addUpTo(template.length);
  return texts.some(hasWildcard) || hasChoice(pattern) ? pattern : undefined;
}
