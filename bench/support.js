import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const CLI = 'bin/gridlark.cjs';

export const scratch = mkdtempSync(join(tmpdir(), 'gridlark-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

export function dataPath(...names) {
  if (!process.env.GRIDLARK_DATA) throw new Error('Set GRIDLARK_DATA; see docs/performance.md.');
  return join(process.env.GRIDLARK_DATA, ...names);
}

const REPORT_MEMORY = `data:text/javascript,process.on('exit', () => console.error('\\n' + process.resourceUsage().maxRSS))`;

/** Runs a whole command of the built program, start-up included. */
export function gridlark(...args) {
  const begun = performance.now();
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ['--import', REPORT_MEMORY, CLI, ...args],
    {
      encoding: 'utf8',
      env: { ...process.env, GRIDLARK_HOME: join(scratch, 'home') },
    },
  );
  if (status !== 0) throw new Error(`gridlark ${args.join(' ')}: ${stderr}`);
  const megabytes = Math.round(Number(stderr.trim().split('\n').at(-1)) / 1024);
  return { stdout, megabytes, seconds: (performance.now() - begun) / 1000 };
}

/** Resolves with the broker's process once it listens. */
export async function serve(flags, env = process.env, cli = CLI) {
  const broker = spawn(process.execPath, [cli, 'serve', ...flags], {
    env,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  await Promise.race([once(broker.stdout, 'data'), once(broker, 'exit')]);
  if (broker.exitCode !== null) throw new Error('The broker did not start.');
  return broker;
}

/** Calls each of `runs` in turn, several times over, so that a busy moment slows them all alike. Gives each one's median run. */
export function medianRuns(runs, rounds = 3) {
  const results = Array.from({ length: rounds }, () => runs.map((run) => run()));
  return runs.map(
    (_, index) =>
      results.map((round) => round[index]).sort((a, b) => a.seconds - b.seconds)[rounds >> 1],
  );
}

export function printTable(header, rows) {
  for (const row of [header, header.map(() => '---'), ...rows])
    console.log(`| ${row.join(' | ')} |`);
}

export const whole = (value) => Math.round(value).toLocaleString('en-US');
export const times = (ratio) => `x${ratio.toFixed(2)}`;
