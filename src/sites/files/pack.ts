import { createReadStream } from 'node:fs';
import { opendir, realpath, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { Readable } from 'node:stream';
import { Header, type HeaderData } from 'tar';
import { messageOf, systemCode, type GridlarkError } from '../../model/errors.ts';
import type { StagedFiles } from '../site.ts';
import { failure, invalidNameReason, tidyPath } from './staging.ts';
import { isBrokersHome, namesToCarry } from './own-files.ts';

const BLOCK = 512;
const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK);

/**
 * Makes a tar stream of the inputs. Links are followed, and whatever is neither a file nor a directory,
 * such as a socket or a broken link, is left out. Of two inputs with one name, the later is sent.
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
    const { names, invalidName } = await reading(path, listDirectory(real));
    if (ancestors.length === 0 && isBrokersHome(names))
      throw failure(`the input ${path} holds a broker's records, which are never sent`);
    if (invalidName && !isBrokersHome(names)) throw failure(`the input ${path}/${invalidName}`);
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

/** Lists a directory without blocking the thread for long. `invalidName` says why a name was left out. */
export async function listDirectory(
  path: string,
): Promise<{ names: string[]; invalidName?: string }> {
  const names: string[] = [];
  let invalidName: string | undefined;
  // Node takes this encoding, though its types do not say so.
  for await (const entry of await opendir(path, { encoding: 'buffer' as BufferEncoding })) {
    const name = Buffer.from(entry.name);
    const own = invalidNameReason(name);
    if (own) invalidName ??= own;
    else names.push(name.toString());
  }
  return { names, invalidName };
}

/** Whether it is a file or a directory. One that cannot be examined counts, so that the cause is reported. */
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
