/** The checks on a partner's files that the broker's own users do not need. */
import { access, constants, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Readable } from 'node:stream';
import { Parser } from 'tar';
import { badInput, messageOf } from '../../model/errors.ts';
import { packInputs } from '../../sites/files/pack.ts';
import type { DeclaredPath } from '../../sites/files/patterns.ts';
import { listDirectory, pathsFound } from '../../sites/files/search.ts';
import { isWithin } from '../access/access.ts';

/** What each entry is charged besides its contents, so that a million empty files count. */
const BYTES_A_NAME = 4096;

/**
 * Passes an archive on, and charges for each entry before any of it is passed. The length of the
 * stream would not do, because names take room too.
 */
export async function* metered(
  archive: AsyncIterable<Uint8Array>,
  charge: (bytes: number) => void,
): AsyncGenerator<Uint8Array> {
  const seen = { sentBytes: 0, entryBytes: 0, chargedBytes: 0 };
  const parser = new Parser({
    strict: true,
    onReadEntry(entry) {
      if (entry.type.endsWith('Link')) throw new Error(`${entry.path} is a link`);
      seen.entryBytes += entry.size + BYTES_A_NAME * entry.path.split('/').length;
      entry.resume();
    },
  });
  for await (const chunk of archive) {
    try {
      parser.write(Buffer.from(chunk));
    } catch (error) {
      throw badInput(`its inputs cannot be unpacked: ${messageOf(error)}`);
    }
    seen.sentBytes += chunk.length;
    const due = Math.max(seen.sentBytes, seen.entryBytes) - seen.chargedBytes;
    seen.chargedBytes += due;
    charge(due);
    yield chunk;
  }
}

const exists = (path: string) =>
  access(path).then(
    () => true,
    () => false,
  );

/** Packs those of the outputs that exist. `directory` is a real path, and no link may lead out of it. */
export async function packOutputs(
  directory: string,
  outputs: readonly DeclaredPath[],
): Promise<Readable> {
  const checked = new Set<string>();
  async function check(path: string): Promise<void> {
    const real = await realpath(join(directory, path));
    if (!isWithin(relative(directory, real)))
      throw new Error(`${path} is a link that leads out of the job's directory`);
    if (checked.has(real)) return;
    checked.add(real);
    await access(real, constants.R_OK);
    if (!(await stat(real)).isDirectory()) return;
    for (const name of (await listDirectory(real)).names)
      if (await exists(join(real, name))) await check(join(path, name));
  }
  const written: string[] = [];
  try {
    for (const output of outputs)
      for (const path of await pathsFound(directory, output))
        if (await exists(join(directory, path))) written.push(path);
    for (const path of written) await check(path);
    return await packInputs(written.map((path) => ({ directory, path })));
  } catch (error) {
    throw badInput(`its outputs cannot be sent: ${messageOf(error).replace(/^the input /, '')}`);
  }
}
