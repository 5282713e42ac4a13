import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, linkSync, writeFileSync } from 'node:fs';
import { mkdir, realpath, rename, rm } from 'node:fs/promises';
import { dirname, join, posix, sep } from 'node:path';
import { Parser, type ReadEntry } from 'tar';
import { messageOf } from '../../model/errors.ts';
import { failure, tidyPath } from './carrying.ts';
import { INCOMING } from './own-files.ts';

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/**
 * Unpacks an archive that is not trusted, and resolves with the declared paths that it lacked.
 * Nothing is put in place until all of it has arrived and been found to be what was declared.
 * A directory is merged into one that exists. What is written is in proportion to what was sent.
 *
 * @param declared without it, any name will do, and the caller must charge for its directories.
 * @param tag lets another try clear away what a crash left of this one.
 */
export async function unpackOutputs(
  archive: AsyncIterable<Uint8Array>,
  directory: string,
  declared?: readonly string[],
  tag: string = randomUUID(),
): Promise<string[]> {
  const root = await writing(realpath(directory));
  const digest = createHash('sha256').update(tag).digest('hex');
  const holding = join(root, INCOMING + digest.slice(0, 16));
  const clear = () => rm(holding, { recursive: true, force: true });
  await writing(clear().then(() => mkdir(holding, { mode: 0o700 })));
  try {
    const arrivals = new Arrivals(holding, declared && new Set(declared.map(tidyPath)));
    await readEntries(archive, (entry) => arrivals.take(entry));
    await writing(arrivals.moveTo(root));
    return declared?.filter((path) => !arrivals.has(tidyPath(path))) ?? [];
  } finally {
    await clear();
  }
}

const undeliverable = (error: unknown) =>
  failure(`its files could not be delivered: ${messageOf(error)}`);

function writing<T>(action: Promise<T>): Promise<T> {
  return action.catch((error: unknown) => Promise.reject(undeliverable(error)));
}

/** Each chunk is dealt with before the next is read. Rejects unless the archive is whole. */
async function readEntries(
  archive: AsyncIterable<Uint8Array>,
  take: (entry: ReadEntry) => void,
): Promise<void> {
  const seen = { end: false };
  const parser = new Parser({ strict: true, zstd: false, onReadEntry: take });
  parser.on('eof', () => (seen.end = true));
  let head = Buffer.alloc(0);
  for await (const chunk of archive) {
    try {
      // The parser cannot be told to leave gzip alone.
      if (head.length < GZIP_MAGIC.length)
        head = Buffer.concat([head, chunk]).subarray(0, GZIP_MAGIC.length);
      if (head.equals(GZIP_MAGIC)) throw new Error('the archive is compressed');
      parser.write(Buffer.from(chunk));
    } catch (error) {
      throw undeliverable(error);
    }
  }
  if (!seen.end) throw new Error('the transfer of files was cut short');
}

/** What an archive has brought. It is held under numbers, so no name is used until it is checked. */
class Arrivals {
  private readonly files = new Map<string, string>();
  private readonly directories = new Set<string>();
  private count = 0;

  constructor(
    private readonly holding: string,
    private readonly declared: ReadonlySet<string> | undefined,
  ) {}

  has(path: string): boolean {
    return this.files.has(path) || this.directories.has(path);
  }

  take(entry: ReadEntry): void {
    const path = tidyPath(entry.path);
    const escapes = posix.isAbsolute(path) || entry.path.split('/').includes('..');
    // A directory comes before its contents, so one deep name cannot make thousands.
    const expected =
      !this.declared || this.declared.has(path) || this.directories.has(dirname(path));
    if (escapes || !expected) throw new Error(`${entry.path} was not declared`);
    const held = join(this.holding, String(this.count++));
    if (entry.type === 'File' || entry.type === 'OldFile') {
      const mode = ((entry.mode ?? 0o666) & 0o777) | 0o600;
      writeFileSync(held, '', { mode });
      entry.on('data', (chunk) => appendFileSync(held, chunk));
      this.files.set(path, held);
      return;
    }
    entry.resume();
    // tar sends a file's second name as a hard link. A copy would cost the sender nothing.
    const original = entry.type === 'Link' && this.files.get(tidyPath(entry.linkpath ?? ''));
    if (original) {
      linkSync(original, held);
      this.files.set(path, held);
    } else if (entry.type === 'Directory') this.directories.add(path);
    else throw new Error(`${path} is neither a plain file nor a directory`);
  }

  async moveTo(root: string): Promise<void> {
    const parents = [...this.files.keys()].map((path) => dirname(path));
    for (const path of new Set([...this.directories, ...parents])) await makeInside(root, path);
    for (const [path, held] of this.files) await rename(held, join(root, path));
  }
}

/** Makes a directory step by step, so that nothing is made beyond a link that leaves `root`. */
async function makeInside(root: string, path: string): Promise<void> {
  let reached = root;
  for (const name of path.split('/')) {
    await mkdir(join(reached, name), { recursive: true });
    reached = await realpath(join(reached, name));
    if (!join(reached, sep).startsWith(join(root, sep)))
      throw new Error(`${path} leads outside ${root}`);
  }
}
