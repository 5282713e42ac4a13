import type { Hash } from 'node:crypto';
import { createReadStream, type Stats } from 'node:fs';
import { realpath, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { Readable } from 'node:stream';
import { Header, Pax, type HeaderData } from 'tar';
import { messageOf, systemCode, type GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { StagedInput } from '../site.ts';
import { failure, invalidNameReason, tidyPath } from './staging.ts';
import { isBrokersHome, namesToCarry } from './own-files.ts';
import type { RoundTrips } from './round-trips.ts';
import { isCarried, listDirectory, pathsFound } from './search.ts';

const BLOCK = 512;
const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK);
/** How far the clock that stamps files may lag behind ours. */
const CLOCK_TICK_MS = 20;

/** Which of an input's files are sent. */
interface Selection {
  readonly left?: ReadonlySet<string>;
  readonly sinceMs?: number;
}

export interface InputArchive extends Readable {
  /** What the inputs turned out to stand for. It is complete once the archive has been read. */
  readonly paths: ReadonlySet<string>;
}

/**
 * Makes a tar stream of the inputs. Links are followed, and whatever is neither a file nor a directory,
 * such as a socket or a broken link, is left out. Of two inputs with one name, the later is sent.
 */
export async function packInputs(
  inputs: readonly StagedInput[],
  roundTrips?: RoundTrips,
): Promise<InputArchive> {
  const sources = new Map<string, string>();
  const paths = new Set<string>();
  const required = new Set<string>();
  /** Resolves with whether any of it is to be sent. */
  async function add(
    path: string,
    source: string,
    ancestors: readonly string[],
    only: Selection,
  ): Promise<boolean> {
    const { left, sinceMs } = only;
    if (left && !left.has(path)) return false;
    const real = await reading(path, realpath(source));
    const kind = await reading(path, stat(real));
    if (ancestors.includes(real)) throw failure(`the input ${path} is a link to its own parent`);
    if (!kind.isFile() && !kind.isDirectory())
      throw failure(`the input ${path} is neither a file nor a directory`);
    let isSent = sinceMs === undefined || hasChangedSince(kind, sinceMs);
    const isNew = !sources.has(path);
    // A directory must come before its contents.
    if (isSent || isNew) sources.set(path, real);
    if (kind.isDirectory()) {
      const { names, invalid } = await reading(path, listDirectory(real));
      if (ancestors.length === 0 && required.has(path) && isBrokersHome(names))
        throw failure(`the input ${path} holds a broker's records, which are never sent`);
      if (invalid[0] && !left && !isBrokersHome(names))
        throw failure(`the input ${path}/${invalidNameReason(invalid[0])}`);
      for (const name of namesToCarry(names)) {
        if (!(await isCarried(join(real, name)))) continue;
        if (await add(posix.join(path, name), join(real, name), [...ancestors, real], only))
          isSent = true;
      }
    }
    if (!isSent && isNew) sources.delete(path);
    return isSent;
  }
  for (const input of inputs) {
    const left = await input.left?.();
    const only = left ? { left } : { sinceMs: input.changedSinceMs };
    for (const path of await pathsOfInput(input)) {
      if (!input.isOptional && path === tidyPath(input.path)) required.add(path);
      if (await add(path, join(input.directory, path), [], only)) paths.add(path);
    }
  }

  async function* blocks(): AsyncGenerator<Buffer> {
    for (const [path, absolute] of sources) {
      // Other jobs' files come and go while a directory is being sent.
      if (!required.has(path) && !(await isCarried(absolute))) {
        paths.delete(path);
        continue;
      }
      try {
        yield* entryBlocks(path, absolute, await roundTrips?.hashFor(path, absolute));
      } catch (error) {
        throw unreadable(path, error);
      }
    }
    await roundTrips?.save();
    yield END_OF_ARCHIVE;
  }
  return Object.assign(Readable.from(blocks(), { objectMode: false }), { paths });
}

async function pathsOfInput({ directory, pattern, isOptional, ...input }: StagedInput) {
  const path = tidyPath(input.path);
  if (path.split('/').includes('..'))
    throw failure(`the input ${path} is outside the job's directory`);
  if (pattern === undefined && !isOptional) return [path];
  const found = await reading(path, pathsFound(directory, { path, pattern }));
  if (found.length === 0 && !isOptional) throw failure(`nothing matches the input ${path}`);
  return found;
}

/** A program can set the time of modification, but not `ctime`. Some file systems keep only whole seconds, or even ones. */
function hasChangedSince({ ctimeMs }: Stats, sinceMs: number): boolean {
  return ctimeMs + (ctimeMs % SECOND_MS === 0 ? 2 * SECOND_MS : CLOCK_TICK_MS) >= sinceMs;
}

async function* entryBlocks(path: string, source: string, hash?: Hash): AsyncGenerator<Buffer> {
  const padding = (size: number) => Buffer.alloc((BLOCK - (size % BLOCK)) % BLOCK);
  const encode = (data: HeaderData) => {
    const block = Buffer.alloc(BLOCK);
    return { block, fits: !new Header(data).encode(block) };
  };
  const file = await stat(source);
  const [type, size] = file.isFile() ? (['File', file.size] as const) : (['Directory', 0] as const);
  const header = encode({ path, type, size, mode: file.mode & 0o777, mtime: file.mtime });
  // A header holds only whole seconds.
  if (file.mtime.getTime() % SECOND_MS !== 0) yield new Pax({ mtime: file.mtime }).encode();
  if (!header.fits) {
    // GNU's form of a long name, because the `tar` package misreads a newline in POSIX's.
    const name = Buffer.from(`${path}\0`);
    yield encode({ path: 'name', type: 'NextFileHasLongPath', size: name.length }).block;
    yield Buffer.concat([name, padding(name.length)]);
  }
  yield header.block;
  if (size === 0) return;
  const contents = createReadStream(source, { end: size - 1 });
  for await (const chunk of contents as AsyncIterable<Buffer>) {
    hash?.update(chunk);
    yield chunk;
  }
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
