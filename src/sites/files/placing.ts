/** Moves files that have arrived to their places in a job's directory. */
import {
  access,
  chmod,
  constants,
  lstat,
  mkdir,
  realpath,
  rename,
  stat,
  utimes,
} from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { withParents } from './patterns.ts';
import { removeAll } from './removal.ts';
import type { ReceivedEntries } from './unpack.ts';
import { writeFailure } from './write-errors.ts';

/** Sets a mode if it can. Some file systems have none. */
export const setMode = (path: string, mode: number) => chmod(path, mode).catch(() => undefined);

/** Sets the time of modification, if there is one and the file system takes it. */
export async function setTime(path: string, modified: Date | undefined): Promise<void> {
  if (modified) await utimes(path, new Date(), modified).catch(() => undefined);
}

/**
 * Moves the entries under `root`, a real path. A directory that was there already keeps its mode.
 * @param removed go once the entries are in place, so that a checkpoint is never without its successor.
 */
export async function putInPlace(
  root: string,
  received: ReceivedEntries,
  what: string,
  removed: readonly string[],
): Promise<void> {
  const finalModes: [string, number][] = [];
  const finalTimes: [string, Date | undefined][] = [];
  const blocked = (check: () => Promise<unknown>) => (error: unknown) => {
    throw writeFailure(what, error, check);
  };
  const { files, directories, otherParents } = received;
  const holders = new Set([...otherParents].flatMap(withParents));
  const isInTheWay = (path: string) =>
    directories.has(path) || withParents(path).some((each) => files.has(each));
  try {
    await removeAll(root, removed.filter(isInTheWay));
    for (const [path, { mode, modified }] of directories) {
      const make = () => makeInside(root, path);
      const { real, isNew } = await make().catch(blocked(make));
      if (real !== root) finalTimes.push([real, modified]);
      const present = (await stat(real).catch(blocked(make))).mode & 0o7777;
      // One that an earlier try left read-only must take files again.
      if (!isNew && (present & 0o777) !== mode) continue;
      const wanted = (present & 0o7000) | mode;
      if ((wanted | 0o700) !== present) await setMode(real, wanted | 0o700);
      if ((wanted | 0o700) !== wanted) finalModes.push([real, wanted]);
    }
    for (const parent of otherParents) {
      const make = () => makeInside(root, parent);
      await make().catch(blocked(make));
    }
    for (const [path, held] of files) {
      await rename(held, join(root, path)).catch(blocked(() => requireFreePlace(root, path)));
    }
    await removeAll(
      root,
      removed.filter((path) => !isInTheWay(path) && !holders.has(path)),
    );
    for (const [real, modified] of finalTimes) await setTime(real, modified);
  } finally {
    for (const [real, mode] of finalModes.reverse()) await setMode(real, mode);
  }
}

async function requireFreePlace(root: string, path: string): Promise<void> {
  await access((await makeInside(root, dirname(path))).real, constants.W_OK);
  const present = await lstat(join(root, path)).catch(() => undefined);
  if (present?.isDirectory()) throw new Error(`${path} is a directory`);
}

/** Makes a directory step by step, so that nothing is made beyond a link that leaves `root`. */
async function makeInside(root: string, path: string) {
  let real = await realpath(root);
  let isNew = false;
  for (const name of path.split('/')) {
    isNew = (await mkdir(join(real, name), { recursive: true })) !== undefined;
    real = await realpath(join(real, name));
    if (!join(real, sep).startsWith(join(root, sep)))
      throw new Error(`${path} leads outside ${root}`);
  }
  return { real, isNew };
}
