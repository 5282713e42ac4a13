import { existsSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { SiteStatus } from '../../api/schemas.ts';
import { readFileAs } from '../../formats/text.ts';
import { badInput } from '../../model/errors.ts';

/** Earlier releases wrote only `batch` and `broker`. */
const journal = z.object({
  batch: z.string(),
  /** `own` keeps its store in the run's directory; `user` is the one that `serve` started. */
  broker: z.enum(['own', 'user']),
  /** The home of the user's broker, or else its `GRIDLARK_URL`. */
  home: z.string().optional(),
  url: z.string().optional(),
  /** One for each entry of the file, once the broker has them. */
  ids: z.array(z.string()).optional(),
  /** For the whole file. */
  deadline: z.string().optional(),
  /** For results that are written with no broker to ask. */
  sites: z.custom<SiteStatus[]>(Array.isArray).optional(),
  /** Whether it was followed to its end. */
  hasEnded: z.boolean().optional(),
});

/** Where the last run in a directory keeps its jobs, and what is needed to follow it again. */
export type Journal = z.infer<typeof journal>;

const pathIn = (directory: string) => join(directory, 'run.json');

export function readJournal(directory: string): Journal | undefined {
  const path = pathIn(directory);
  return existsSync(path) ? readFileAs(path, parseJournal) : undefined;
}

function parseJournal(text: string): Journal {
  try {
    return journal.parse(JSON.parse(text));
  } catch {
    throw badInput('this is not the record of a run; delete it, or choose another --out');
  }
}

export function writeJournal(directory: string, entry: Journal | undefined): void {
  const path = pathIn(directory);
  if (!entry) return rmSync(path, { force: true });
  // Several commands may follow one run.
  const draft = `${path}.${process.pid}.new`;
  writeFileSync(draft, `${JSON.stringify(entry)}\n`, { flush: true });
  renameSync(draft, path);
}

/** Adds to the journal, unless a later run has replaced it. */
export function addToJournal(directory: string, batch: string, more: Partial<Journal>): void {
  const entry = readJournal(directory);
  if (entry?.batch === batch) writeJournal(directory, { ...entry, ...more });
}
