/** Finds on this machine what a declared path stands for. */
import { lstat, opendir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { systemCode } from '../../model/errors.ts';
import { namesToCarry } from './own-files.ts';
import { PathPattern, type DeclaredPath } from './patterns.ts';
import { invalidNameReason } from './staging.ts';

/** The errors that mean that nothing has such a name. */
const ABSENT = /^(ENOENT|ENOTDIR|ENAMETOOLONG|ELOOP)$/;

/** The path itself if it is there, or else its pattern's matches. None of them lies within another. */
export async function pathsFound(directory: string, declared: DeclaredPath): Promise<string[]> {
  if (await isCarried(join(directory, declared.path))) return [declared.path];
  if (declared.pattern === undefined) return [];
  const pattern = new PathPattern(declared.pattern);
  const found: string[] = [];
  async function search(parent: string): Promise<void> {
    const kind = await (pattern.followsLinks || parent === pattern.base ? stat : lstat)(
      join(directory, parent),
    ).catch(unlessAbsent);
    if (!kind?.isDirectory()) return;
    const { names, invalid } = await listDirectory(join(directory, parent));
    for (const name of invalid) {
      if (pattern.matches(posix.join(parent, name.toString())))
        throw new Error(posix.join(parent, invalidNameReason(name)!));
    }
    for (const name of namesToCarry(names).sort()) {
      const path = posix.join(parent, name);
      if (pattern.matches(path)) {
        if (await isCarried(join(directory, path))) found.push(path);
      } else if (pattern.mayMatchWithin(path)) await search(path);
    }
  }
  await search(pattern.base);
  return found;
}

/** Lists a directory without blocking the thread for long. The names that are not UTF-8 are `invalid`. */
export async function listDirectory(path: string): Promise<{ names: string[]; invalid: Buffer[] }> {
  const names: string[] = [];
  const invalid: Buffer[] = [];
  // Node takes this encoding, though its types do not say so.
  for await (const entry of await opendir(path, { encoding: 'buffer' as BufferEncoding })) {
    const name = Buffer.from(entry.name);
    if (invalidNameReason(name)) invalid.push(name);
    else names.push(name.toString());
  }
  return { names, invalid };
}

/** Whether it is a file or a directory. One that cannot be examined counts, so that the cause is reported. */
export function isCarried(path: string): Promise<boolean> {
  return stat(path).then(
    (kind) => kind.isFile() || kind.isDirectory(),
    (error: unknown) => !ABSENT.test(systemCode(error) ?? ''),
  );
}

function unlessAbsent(error: unknown): undefined {
  if (!ABSENT.test(systemCode(error) ?? '')) throw error;
}
