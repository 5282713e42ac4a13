/** The names that came back from an attempt. They tell its outputs from older files in the same directories. */
import { readFile, writeFile } from 'node:fs/promises';
import { withParents } from './patterns.ts';
import { writeFailure } from './write-errors.ts';

export async function saveOutputList(listPath: string, paths: readonly string[]): Promise<void> {
  try {
    await writeFile(listPath, JSON.stringify([...new Set(paths.flatMap(withParents))]), {
      mode: 0o600,
    });
  } catch (error) {
    throw writeFailure('the list of its outputs', error);
  }
}

/** Nothing, if the attempt's outputs did not come back, or an earlier release brought them. */
export function readOutputList(listPath: string): Promise<string[] | undefined> {
  return readFile(listPath, 'utf8')
    .then((text) => JSON.parse(text) as string[])
    .catch(() => undefined);
}
