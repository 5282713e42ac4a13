import { createHash, randomUUID } from 'node:crypto';
import { link, mkdir, open, opendir, realpath, rm, unlink } from 'node:fs/promises';
import { dirname, join, posix } from 'node:path';
import { Parser, type ReadEntry } from 'tar';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { changedLinks } from './changed-links.ts';
import { failure, tidyPath } from './staging.ts';
import { BlockedWriteError, requireRoom, writeFailure } from './write-errors.ts';
import { INCOMING } from './own-files.ts';
import { declaredOutputs, type Outputs } from './outputs.ts';
import { PathPattern } from './patterns.ts';
import { putInPlace, setMode, setTime } from './placing.ts';
import { removeAll } from './removal.ts';
import type { RoundTrips } from './round-trips.ts';

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
/** Few enough headers to parse at one go. */
const SLICE_BYTES = 2 ** 16;
const DISK_BLOCK = 4096;

/** Times of modification by path, in milliseconds, for an archive that has only whole seconds. */
export type ExactTimes = ReadonlyMap<string, number>;

interface UnpackOptions extends Pick<Outputs, 'outputPatterns'> {
  readonly roundTrips?: RoundTrips;
  /** It may be filled until the archive's first byte is read. */
  readonly exactTimes?: ExactTimes;
  /** Is given the path of every entry, once they are in place. */
  readonly onPlaced?: (paths: readonly string[]) => Promise<void>;
}

/**
 * Unpacks an archive that is not trusted, and resolves with the declared paths that it lacked.
 * Nothing is put in place until all of it has arrived and been found to be what was declared.
 * A directory is merged into one that exists, less what `roundTrips` shows the job to have removed.
 * What is written is in proportion to what was sent.
 * It rejects with a `BlockedWriteError` where the fault is this machine's.
 *
 * @param declared without it, any name will do, and the caller must charge for its directories.
 * @param tag lets another try clear away what a crash left of this one.
 */
export async function unpackOutputs(
  archive: AsyncIterable<Uint8Array>,
  directory: string,
  declared?: readonly string[],
  tag: string = randomUUID(),
  { outputPatterns, roundTrips, exactTimes, onPlaced }: UnpackOptions = {},
): Promise<string[]> {
  const what = `the files for ${directory}`;
  const digest = createHash('sha256').update(tag).digest('hex');
  const temporaryDirectory = join(directory, INCOMING + digest.slice(0, 16));
  const received = new ReceivedEntries(
    temporaryDirectory,
    declared && new ExpectedPaths({ outputs: declared, outputPatterns }),
    exactTimes,
  );
  const writing = <T>(action: Promise<T>) =>
    action.catch((error: unknown) => {
      const { bytes, count } = received;
      throw writeFailure(what, error, () => requireRoom(directory, Math.max(1, bytes), count + 1));
    });
  const root = await writing(realpath(directory));
  await clear(temporaryDirectory);
  await writing(mkdir(temporaryDirectory, { mode: 0o700 }));
  try {
    await readEntries(
      archive,
      (entry) => received.take(entry),
      () => writing(received.flush()),
    );
    const paths = [...received.directories.keys(), ...received.files.keys()];
    // A partner that has lost the job's directory sends an empty archive too.
    const removed = paths.length > 0 ? ((await roundTrips?.removed(received)) ?? []) : [];
    const links = await changedLinks(root, received, removed);
    for (const path of (await roundTrips?.untouched(received.files)) ?? [])
      if (!links.some((each) => path.startsWith(`${each}/`))) received.files.delete(path);
    await removeAll(root, links);
    await putInPlace(root, received, what, removed);
    await onPlaced?.(paths);
    return declared?.filter((path) => !received.declared?.seen.has(tidyPath(path))) ?? [];
  } catch (error) {
    if (error instanceof BlockedWriteError) error.wastedBytes = received.writtenBytes;
    throw error;
  } finally {
    await clear(temporaryDirectory);
  }
}

/** Removes the directory one file at a time, because `rm` would start on all at once. The next try reports a failure. */
async function clear(temporaryDirectory: string): Promise<void> {
  try {
    for await (const { name } of await opendir(temporaryDirectory))
      await unlink(join(temporaryDirectory, name));
    await rm(temporaryDirectory, { recursive: true });
  } catch {
    // As a rule, there is none.
  }
}

/** Parses the archive, writing each slice before it reads the next. Rejects unless the archive is whole. */
async function readEntries(
  archive: AsyncIterable<Uint8Array>,
  take: (entry: ReadEntry) => void,
  flush: () => Promise<void>,
): Promise<void> {
  const seen = { end: false };
  const parser = new Parser({ strict: true, zstd: false, onReadEntry: take });
  parser.on('eof', () => (seen.end = true));
  let head = Buffer.alloc(0);
  for await (const chunk of archive) {
    if (head.length < GZIP_MAGIC.length)
      head = Buffer.concat([head, chunk]).subarray(0, GZIP_MAGIC.length);
    for (let at = 0; at < chunk.length; at += SLICE_BYTES) {
      try {
        // The parser cannot be told to leave gzip alone.
        if (head.equals(GZIP_MAGIC)) throw new Error('the archive is compressed');
        parser.write(Buffer.from(chunk.subarray(at, at + SLICE_BYTES)));
      } catch (error) {
        throw failure(`its files could not be delivered: ${messageOf(error)}`);
      }
      await flush();
    }
  }
  if (!seen.end) throw new Error('the transfer of files was cut short');
}

/** The declared outputs, and which of them an archive has held. */
class ExpectedPaths {
  readonly seen = new Set<string>();
  private readonly names = new Set<string>();
  private readonly patterns = new Map<string, PathPattern>();

  constructor(outputs: Outputs) {
    for (const { path, pattern } of declaredOutputs(outputs)) {
      this.names.add(path);
      if (pattern !== undefined) this.patterns.set(path, new PathPattern(pattern));
    }
  }

  /** Notes an entry, and returns whether it is an output itself. */
  see(path: string): boolean {
    const outputs = this.names.has(path) ? [path] : [];
    for (const [output, pattern] of this.patterns) if (pattern.matches(path)) outputs.push(output);
    for (const output of outputs) this.seen.add(output);
    return outputs.length > 0;
  }
}

/** An archive's entries, by path. Files are stored under numbers, so no name is used until it is checked. */
export class ReceivedEntries {
  /** Each file's temporary path. */
  readonly files = new Map<string, string>();
  readonly directories = new Map<string, { mode: number; modified: Date | undefined }>();
  /** The directories that hold files, and were not sent themselves. */
  readonly otherParents = new Set<string>();
  /** The room that the entries so far need. */
  bytes = 0;
  count = 0;
  writtenBytes = 0;
  private readonly writes: (() => Promise<void>)[] = [];

  constructor(
    private readonly temporaryDirectory: string,
    readonly declared: ExpectedPaths | undefined,
    private readonly exactTimes?: ExactTimes,
  ) {}

  take(entry: ReadEntry): void {
    const path = tidyPath(entry.path);
    const escapes = posix.isAbsolute(path) || entry.path.split('/').includes('..');
    // A directory comes before its contents, so one deep name cannot make thousands.
    const expected =
      !this.declared || this.declared.see(path) || this.directories.has(dirname(path));
    if (escapes || !expected) throw new Error(`${entry.path} was not declared`);
    if (!this.directories.has(dirname(path))) this.otherParents.add(dirname(path));
    const held = join(this.temporaryDirectory, String(this.count++));
    const mode = (entry.mode ?? 0o600) & 0o777;
    const modified = this.timeOf(path, entry);
    if (entry.type === 'File' || entry.type === 'OldFile') {
      this.bytes += Math.ceil(entry.size / DISK_BLOCK) * DISK_BLOCK;
      // A partner must be able to read, and to remove, the inputs that it is sent.
      this.receive(entry, held, this.declared ? mode : mode | 0o600, modified);
      this.files.set(path, held);
      return;
    }
    entry.resume();
    // tar sends a file's second name as a hard link. A copy would cost the sender nothing.
    const original = entry.type === 'Link' && this.files.get(tidyPath(entry.linkpath ?? ''));
    if (original) {
      this.writes.push(() => link(original, held));
      this.files.set(path, held);
    } else if (entry.type === 'Directory')
      this.directories.set(path, { mode: this.declared ? mode : mode | 0o700, modified });
    else throw new Error(`${path} is neither a plain file nor a directory`);
  }

  async flush(): Promise<void> {
    for (const write of this.writes.splice(0)) await write();
  }

  private timeOf(path: string, { mtime }: ReadEntry): Date | undefined {
    const exactMs = this.exactTimes?.get(path) ?? NaN;
    return Math.abs(exactMs - Number(mtime)) <= SECOND_MS ? new Date(exactMs) : mtime;
  }

  private receive(entry: ReadEntry, held: string, mode: number, modified: Date | undefined): void {
    const chunks: Buffer[] = [];
    const write = async () => {
      const file = await open(held, 'a', 0o600);
      await file.appendFile(Buffer.concat(chunks.splice(0))).finally(() => file.close());
    };
    this.writes.push(write);
    entry.on('end', () =>
      this.writes.push(
        () => setTime(held, modified),
        () => setMode(held, mode),
      ),
    );
    entry.on('data', (chunk) => {
      chunks.push(chunk);
      this.writtenBytes += chunk.length;
      if (this.writes.at(-1) !== write) this.writes.push(write);
    });
  }
}
