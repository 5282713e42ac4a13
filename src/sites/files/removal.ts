/** Removes from a job's directory what the job removed from its copy. */
import { lstat, realpath, rmdir, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/**
 * A directory goes only if it is then empty. Nothing goes that lies beyond a link, since the job may have meant only the link.
 * What cannot be removed stays, and is not on the attempt's list of outputs.
 * @param root is a real path.
 */
export async function removeAll(root: string, paths: readonly string[]): Promise<void> {
  async function remove(path: string): Promise<void> {
    if (path === root || (await realpath(dirname(path))) !== dirname(path)) return;
    await ((await lstat(path)).isDirectory() ? rmdir : unlink)(path);
  }
  // A directory's contents sort after it.
  for (const path of paths.toSorted().reverse())
    await remove(join(root, path)).catch(() => undefined);
}
