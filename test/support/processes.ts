import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { expect } from 'vitest';

/** A zombie counts as gone: in a container, nothing may ever collect it. */
export function isAlive(pid) {
  const { stdout } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  return /^\s*[^Z\s]/.test(stdout);
}

/** Shell text that blocks until a file appears. It also ends if the test's directory is removed. */
export const until = (file) => `while [ ! -e ${file} ] && [ -d "$PWD" ]; do sleep 0.02; done`;

export function lines(path) {
  return existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
}

/** Waits for a job to write a line to this file, and returns the line. */
export async function firstLine(path) {
  await expect.poll(() => lines(path)).not.toEqual([]);
  return lines(path)[0];
}
