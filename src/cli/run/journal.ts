import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { readFileAs } from '../../formats/text.ts';
import { parseYaml } from '../../formats/yaml.ts';

const journal = z.object({
  batch: z.string(),
  /** `own` keeps its store in the run's directory; `user` is the one that `serve` started. */
  broker: z.enum(['own', 'user']),
});

/** Where the last run in a directory keeps its jobs. */
export type Journal = z.infer<typeof journal>;

const pathIn = (directory: string) => join(directory, 'run.json');

export function readJournal(directory: string): Journal | undefined {
  const path = pathIn(directory);
  return existsSync(path) ? readFileAs(path, (text) => parseYaml(text, journal)) : undefined;
}

export function writeJournal(directory: string, entry: Journal | undefined): void {
  const path = pathIn(directory);
  if (!entry) return rmSync(path, { force: true });
  writeFileSync(`${path}.new`, `${JSON.stringify(entry)}\n`, { flush: true });
  renameSync(`${path}.new`, path);
}
