/** A site that can see the probe, a file with a random name, shares the file system that holds it. */
import { randomBytes } from 'node:crypto';
import { readdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROBE_NAME } from '../../sites/files/own-files.ts';

export interface Probe {
  readonly probePath: string;
  /** Where its file system is mounted. */
  readonly probeRoot: string;
}

/** Finds the directory's probe, or makes one. */
export function probeIn(directory: string): Probe {
  const real = realpathSync(directory);
  const existing = readdirSync(real).find((name) => PROBE_NAME.test(name));
  const probePath = join(real, existing ?? `probe-${randomBytes(16).toString('hex')}`);
  if (!existing) writeFileSync(probePath, '', { flush: true });
  const { dev } = statSync(real);
  let probeRoot = real;
  while (probeRoot !== '/' && statSync(dirname(probeRoot)).dev === dev)
    probeRoot = dirname(probeRoot);
  return { probePath, probeRoot };
}
