/** Counts the calls of Slurm's commands, whoever makes them. */
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const QUERIES = ['squeue', 'sinfo', 'scontrol', 'sacct', 'sacctmgr'];

/** Puts wrappers in `directory`, and returns the `PATH` for a site's `env`. */
export function countingWrappers(directory) {
  const log = join(directory, 'calls');
  mkdirSync(directory, { recursive: true });
  appendFileSync(log, '');
  for (const name of [...QUERIES, 'sbatch', 'scancel']) {
    const script = `#!/bin/sh\necho "$(date +%s%3N) ${name}" >>'${log}'\nexec "$(PATH='${process.env.PATH}' command -v ${name})" "$@"`;
    writeFileSync(join(directory, name), script, { mode: 0o755 });
  }
  /** When each call of these commands was made. */
  const timesOf = (...names) =>
    [...readFileSync(log, 'utf8').matchAll(/(\d+) (\w+)/g)]
      .filter(([, , name]) => names.includes(name))
      .map(([, ms]) => Number(ms));
  return { PATH: `${directory}:${process.env.PATH}`, timesOf, queries: () => timesOf(...QUERIES) };
}

/** The most of these times that fall in any one minute. */
export const busiestMinute = (times) =>
  Math.max(
    0,
    ...times.map((from) => times.filter((ms) => ms >= from && ms < from + 60_000).length),
  );
