// How often a Slurm cluster is asked, with the default settings. SLURM_CONF must name a cluster that may be filled.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import { busiestMinute, countingWrappers } from '../test/support/slurm-calls.js';
import { CLI, printTable, scratch, serve } from './support.js';

const IDLE_MS = 150_000;
const TASKS = 300;

export default async function queries({ checkout }) {
  if (!process.env.SLURM_CONF) return console.log('Skipped, since SLURM_CONF is not set.');
  const cli = join(checkout, CLI);
  const array = ['--array', `1-${TASKS}`, '--time', '1m', '--wait'];
  printTable(
    [
      'Load',
      'Seconds',
      'Queries in the busiest minute',
      'The same, after 10 s',
      'sbatch',
      'scancel',
    ],
    [
      ['no jobs', ...(await measure(cli, () => delay(IDLE_MS)))],
      [
        `${TASKS} tasks of 1 s`,
        ...(await measure(cli, (submit) => submit(...array, '--', 'sleep', '1'))),
      ],
    ],
  );
}

/** Counts from the start of a new broker to the end of `load`. */
async function measure(cli, load) {
  const directory = mkdtempSync(join(scratch, 'queries-'));
  const { PATH, queries, timesOf } = countingWrappers(join(directory, 'bin'));
  const grid = join(directory, 'grid.json');
  writeFileSync(grid, JSON.stringify({ sites: [{ name: 'c', kind: 'slurm', env: { PATH } }] }));
  const env = { ...process.env, GRIDLARK_HOME: join(directory, 'home') };
  const broker = await serve(['--grid', grid], env, cli);
  const begunMs = Date.now();
  try {
    await load((...args) =>
      promisify(execFile)(process.execPath, [cli, 'submit', ...args], { env }),
    );
    return [
      Math.round((Date.now() - begunMs) / 1000),
      busiestMinute(queries()),
      busiestMinute(queries().filter((ms) => ms > begunMs + 10_000)),
      ...['sbatch', 'scancel'].map((name) => timesOf(name).length),
    ];
  } finally {
    broker.kill();
    await once(broker, 'exit');
  }
}
