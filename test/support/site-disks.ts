/** File systems that misbehave. Each needs the right to mount, and skips its test without it. */
import { spawnSync } from 'node:child_process';
import { onTestFinished } from 'vitest';
import { scratch } from './scratch.ts';

function mounted(context, program, ...args) {
  const directory = scratch();
  const { status, stderr, error } = spawnSync(program, [...args, directory], { encoding: 'utf8' });
  if (status !== 0) context.skip(`it needs ${program} to work: ${error?.message ?? stderr}`);
  onTestFinished(() => {
    if (spawnSync('umount', ['-l', directory]).status !== 0)
      spawnSync('fusermount', ['-uz', directory]);
  });
  return directory;
}

/** An empty directory with room for `size`, such as `1m`. */
export const smallDisk = (context, size) =>
  mounted(context, 'mount', '-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs');

/** Another view of a directory, which remembers for a while what was absent and what size a file had, as NFS does. */
export function cachedView(context, directory, seconds) {
  const caches = ['negative', 'entry', 'attr'].map((name) => `${name}_timeout=${seconds}`);
  return mounted(context, 'bindfs', '--no-allow-other', '-o', caches.join(','), directory);
}
