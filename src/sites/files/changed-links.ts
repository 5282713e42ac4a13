/** Links go to a site as copies, so what the job did to one shows only in the contents that come back. */
import { lstat, realpath } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { digestOf } from './round-trips.ts';
import type { ReceivedEntries } from './unpack.ts';

/**
 * The links here to directories among the outputs, such as `latest`, that came back with other contents than their
 * targets. Writing through such a link would overwrite its old target.
 * @param root is a real path.
 * @param removed what the job removed.
 */
export async function changedLinks(
  root: string,
  { files, directories }: ReceivedEntries,
  removed: readonly string[],
): Promise<string[]> {
  async function contentsOf(directory: string) {
    const digests = new Map<string, string | undefined>();
    for (const [path, held] of files)
      if (path.startsWith(`${directory}/`))
        digests.set(path.slice(directory.length), await digestOf(held));
    return digests;
  }
  const changed = [];
  for (const path of directories.keys()) {
    const here = join(root, path);
    if (!(await lstat(here).catch(() => undefined))?.isSymbolicLink()) continue;
    const target = relative(root, await realpath(here).catch(() => here));
    const differs =
      directories.has(target) &&
      !isDeepStrictEqual(await contentsOf(path), await contentsOf(target));
    if (differs || removed.includes(target)) changed.push(path);
  }
  return changed;
}
