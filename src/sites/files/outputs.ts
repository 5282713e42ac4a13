/** What follows from a job's declared outputs, at every kind of site. */
import { posix } from 'node:path';
import type { StagedFiles } from '../site.ts';
import { expanded, hasChoice, PathPattern, type DeclaredPath } from './patterns.ts';
import { tidyPath } from './staging.ts';

export type Outputs = Pick<StagedFiles, 'outputs' | 'outputPatterns'>;

export function declaredOutputs({ outputs, outputPatterns }: Outputs): DeclaredPath[] {
  const patterns = new Map(outputPatterns?.map(({ path, pattern }) => [path, pattern]));
  return outputs.map((path) => ({ path: tidyPath(path), pattern: patterns.get(path) }));
}

/** The directories that are made for the job. Brackets are common in real names, so only `*` and `?` rule one out. */
export function outputParents(files: Outputs): string[] {
  return [...new Set(declaredOutputs(files).flatMap(parentsOf))];
}

export function parentsOf({ path, pattern }: DeclaredPath): string[] {
  if (pattern === undefined) return [posix.dirname(path)];
  const choices = hasChoice(pattern) ? (expanded(pattern) ?? []) : [];
  return [
    /[*?]/.test(posix.dirname(path)) ? new PathPattern(pattern).base : posix.dirname(path),
    ...choices.map((choice) => new PathPattern(choice).base),
  ];
}

/** Paths that hold all the outputs. Their sizes tell whether a site shows all that the job wrote. */
export function outputHolders(files: Outputs): string[] {
  const bases = files.outputPatterns?.map(({ pattern }) => new PathPattern(pattern).base);
  return [...files.outputs.map(tidyPath), ...new Set(bases)];
}
