/** File systems and host names that only one test's processes see. They need no root, and vanish with those processes. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, TestRunner } from 'vitest';
import { user } from './cli.ts';
import { scratch } from './scratch.ts';

const TRIAL = ['-rmu', 'sh', '-c', 'mount -t tmpfs trial "$0" && nsenter --version', tmpdir()];

/** The tests that need this are tagged `slow`. */
export const canUnshare = spawnSync('unshare', TRIAL).status === 0;
if (!canUnshare && TestRunner.matchesTags(['slow']))
  process.stderr.write('Skipping tests that need "unshare -rmu" and nsenter.\n');

/** Runs a command on a host of this name, which shares all files with this one. */
export const onHost = (name) => ['unshare', '-ru', 'sh', '-c', 'hostname "$0" && exec "$@"', name];

/** A user whose home, and whose directory `disk`, are on a small file system. */
export async function userOnSmallDisk() {
  const directory = scratch();
  const disk = join(directory, 'disk');
  mkdirSync(disk);
  const script = 'mount -t tmpfs -o size=4m small "$0" && echo mounted && exec cat';
  const holder = spawn('unshare', ['-rm', 'sh', '-c', script, disk]);
  onTestFinished(() => holder.kill());
  await once(holder.stdout, 'data');
  const enter = ['nsenter', '-t', String(holder.pid), '-U', '-m', '--preserve-credentials'];
  const through = [...enter, 'sh', '-c', 'cd "$0" && exec "$@"', directory];
  /** A path on the disk, as the test's own process reaches it. */
  const onDisk = (name) => join(`/proc/${holder.pid}/root`, disk, name);
  return {
    ...user({ directory, home: join(disk, 'home'), through }),
    onDisk,
    fill: () =>
      expect(() => writeFileSync(onDisk('filler'), Buffer.alloc(2 ** 23))).toThrow('ENOSPC'),
    makeRoom: () => rmSync(onDisk('filler')),
  };
}
