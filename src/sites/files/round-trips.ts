import { createHash, type Hash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Launch } from '../site.ts';
import { declaredOutputs } from './outputs.ts';
import { within } from './patterns.ts';
import { writeFailure } from './write-errors.ts';

/** `own` is set if what was sent is the job's directory's, and not of the same name in another job's. */
type Sent = [path: string, changedMs: number | null, digest: string, own?: Kind];
type Kind = 'file' | 'directory' | null;

/**
 * The files that go to a site with an attempt, and come back among its outputs. Tasks may share a directory of outputs, so
 * another may write such a file here meanwhile. The old copy must not replace that. One that does not come back has been
 * removed by the job. The record outlasts a restart.
 */
export class RoundTrips {
  private readonly sending = new Map<string, { changedMs: number | null; hash: Hash; own: Kind }>();
  private outputTests: ((path: string) => boolean)[] | undefined;

  constructor(
    private readonly launch: Launch,
    private readonly stateDirectory: string,
  ) {}

  /** Call it before a file is read. If the file will come back, its contents must be added to the answer. */
  async hashFor(path: string, realSource: string): Promise<Hash | undefined> {
    this.outputTests ??= declaredOutputs(this.launch.files ?? { outputs: [] }).map(within);
    if (!this.outputTests.some((holds) => holds(path))) return undefined;
    const hash = createHash('sha256');
    const here = await realpath(join(this.launch.directory, path)).catch(() => undefined);
    const own = here === realSource ? await kindOf(here) : null;
    this.sending.set(path, { changedMs: await this.changedMs(path), hash, own });
    return hash;
  }

  /** Call it once all has been read. */
  async save(): Promise<void> {
    const sent = [...this.sending].map(([path, { changedMs, hash, own }]): Sent => [
      path,
      changedMs,
      hash.digest('hex'),
      own,
    ]);
    this.sending.clear();
    if (sent.length === 0) return;
    try {
      await mkdir(dirname(this.recordPath), { recursive: true, mode: 0o700 });
      await writeFile(this.recordPath, JSON.stringify(sent));
    } catch (error) {
      throw writeFailure('the list of its inputs', error);
    }
  }

  /**
   * The files that the job left as they were sent. Those here may be newer, or be links, so they are not replaced.
   * @param received has the temporary path of each file that came back.
   */
  async untouched(received: ReadonlyMap<string, string>): Promise<string[]> {
    const untouched = [];
    for (const [path, thenMs, digest, own] of await this.read()) {
      const held = received.get(path);
      if (!held) continue;
      const mayStay =
        (await this.changedMs(path)) !== thenMs ||
        (own === 'file' && (await haveSameTimeAndMode(held, join(this.launch.directory, path))));
      if (mayStay && (await digestOf(held)) === digest) untouched.push(path);
    }
    return untouched;
  }

  /** What was sent from here and did not come back, but for files that have changed here since. */
  async removed(
    received: Record<'files' | 'directories', ReadonlyMap<string, unknown>>,
  ): Promise<string[]> {
    const cameBack = (path: string) => received.files.has(path) || received.directories.has(path);
    // Where a file has a pattern's very name, the pattern's matches were not asked for.
    const asked = declaredOutputs(this.launch.files ?? { outputs: [] }).map((output) =>
      within(cameBack(output.path) ? { path: output.path } : output),
    );
    const removed = [];
    for (const [path, , digest, own] of await this.read()) {
      if (!own || received[own === 'file' ? 'files' : 'directories'].has(path)) continue;
      if (!asked.some((holds) => holds(path))) continue;
      const here = join(this.launch.directory, path);
      if ((await kindOf(here)) !== own) continue;
      if (own === 'directory' || (await digestOf(here)) === digest) removed.push(path);
    }
    return removed;
  }

  async discard(): Promise<void> {
    if (this.launch.files) await rm(this.recordPath, { force: true }).catch(() => undefined);
  }

  private read(): Promise<Sent[]> {
    return readFile(this.recordPath, 'utf8')
      .then((text) => JSON.parse(text) as Sent[])
      .catch(() => []);
  }

  private get recordPath(): string {
    const name = createHash('sha256').update(this.launch.tag).digest('hex').slice(0, 32);
    return join(this.stateDirectory, 'sent', name);
  }

  /** By `ctime`, since a file that arrives keeps whatever time of modification its job gave it. */
  private changedMs(path: string): Promise<number | null> {
    return stat(join(this.launch.directory, path)).then(
      ({ ctimeMs }) => ctimeMs,
      () => null,
    );
  }
}

async function haveSameTimeAndMode(first: string, second: string): Promise<boolean> {
  const [a, b] = await Promise.all(
    [first, second].map((path) => stat(path).catch(() => undefined)),
  );
  return a !== undefined && a.mode === b?.mode && Math.abs(a.mtimeMs - b.mtimeMs) <= 1;
}

function kindOf(path: string): Promise<Kind> {
  return stat(path).then(
    (kind) => (kind.isDirectory() ? 'directory' : kind.isFile() ? 'file' : null),
    () => null,
  );
}

/** Nothing, for a file that the job made unreadable. */
export async function digestOf(path: string): Promise<string | undefined> {
  const hash = createHash('sha256');
  try {
    for await (const chunk of createReadStream(path)) hash.update(chunk as Buffer);
    return hash.digest('hex');
  } catch {
    return undefined;
  }
}
