/**
 * Carries files to and from a site as tar streams. A `GridlarkError` from here would recur, and so
 * fails the attempt; any other error is a broken transfer, which may be tried again.
 */
import { createHash, randomUUID } from 'node:crypto';
import { appendFileSync, createReadStream, linkSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, posix, sep } from 'node:path';
import { Readable } from 'node:stream';
import { Header, Parser, type HeaderData, type ReadEntry } from 'tar';
import { GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import { some } from '../../model/words.ts';
import type { EndReport, StagedFiles } from '../site.ts';
import { INCOMING, isBrokersHome, namesToCarry } from './own-files.ts';

const BLOCK = 512;
const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK);
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

const failure = (message: string) => new GridlarkError('failed', message);

/** One spelling for each relative path. */
export const tidyPath = (path: string) => posix.normalize(path).replace(/\/$/, '');

/**
 * Links are followed, so the stream holds only files and directories. Whatever else is found in a
 * directory, such as a socket or a broken link, is left out. A later input wins a name.
 */
export async function packInputs(inputs: StagedFiles['inputs']): Promise<Readable> {
  const sources = new Map<string, string>();
  async function add(path: string, source: string, ancestors: readonly string[]): Promise<void> {
    const real = await reading(path, realpath(source));
    const kind = await reading(path, stat(real));
    if (ancestors.includes(real)) throw failure(`the input ${path} is a link to its own parent`);
    if (!kind.isFile() && !kind.isDirectory())
      throw failure(`the input ${path} is neither a file nor a directory`);
    sources.set(path, real);
    if (kind.isFile()) return;
    const names = await reading(path, readdir(real));
    if (ancestors.length === 0 && isBrokersHome(names))
      throw failure(`the input ${path} holds a broker's records, which are never sent`);
    for (const name of namesToCarry(names)) {
      if (await isCarried(join(real, name)))
        await add(posix.join(path, name), join(real, name), [...ancestors, real]);
    }
  }
  for (const { directory, path } of inputs) await add(tidyPath(path), join(directory, path), []);

  const declared = new Set(inputs.map(({ path }) => tidyPath(path)));
  async function* blocks(): AsyncGenerator<Buffer> {
    for (const [path, absolute] of sources) {
      // Other jobs' files come and go while a directory is being sent.
      if (!declared.has(path) && !(await isCarried(absolute))) continue;
      try {
        yield* entryBlocks(path, absolute);
      } catch (error) {
        throw unreadable(path, error);
      }
    }
    yield END_OF_ARCHIVE;
  }
  return Readable.from(blocks(), { objectMode: false });
}

/** One that cannot be looked at counts, so that the cause is reported. */
function isCarried(path: string): Promise<boolean> {
  return stat(path).then(
    (kind) => kind.isFile() || kind.isDirectory(),
    (error: unknown) => systemCode(error) !== 'ENOENT',
  );
}

async function* entryBlocks(path: string, source: string): AsyncGenerator<Buffer> {
  const padding = (size: number) => Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  const encode = (data: HeaderData) => {
    const block = Buffer.alloc(BLOCK);
    return { block, fits: !new Header(data).encode(block) };
  };
  const file = await stat(source);
  const [type, size] = file.isFile() ? (['File', file.size] as const) : (['Directory', 0] as const);
  const header = encode({ path, type, size, mode: file.mode & 0o777, mtime: file.mtime });
  if (!header.fits) {
    // GNU's form of a long name, because the `tar` package misreads a newline in POSIX's.
    const name = Buffer.from(`${path}\0`);
    yield encode({ path: 'name', type: 'NextFileHasLongPath', size: name.length }).block;
    yield Buffer.concat([name, padding(name.length)]);
  }
  yield header.block;
  if (size === 0) return;
  const contents = createReadStream(source, { end: size - 1 });
  yield* contents;
  if (contents.bytesRead < size) throw new Error('it shrank while it was being sent');
  yield padding(size);
}

function unreadable(path: string, error: unknown): GridlarkError {
  const why =
    systemCode(error) === 'ENOENT' ? 'does not exist' : `cannot be read: ${messageOf(error)}`;
  return failure(`the input ${path} ${why}`);
}

function reading<T>(path: string, action: Promise<T>): Promise<T> {
  return action.catch((error: unknown) => Promise.reject(unreadable(path, error)));
}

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

/** A job that claims success has failed if it left out an output. */
export function withMissingOutputs(report: EndReport, missing: readonly string[]): EndReport {
  if (missing.length === 0 || report.how !== 'exited' || report.exitCode !== 0) return report;
  return { ...report, how: 'failed', detail: `it did not write its output ${some(missing)}` };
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
