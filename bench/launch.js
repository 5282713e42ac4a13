// Tiny jobs, two at a time, through Gridlark and through its peers. It needs GNU parallel and task-spooler, and no data.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gridlark, medianRuns, printTable, scratch, times, whole } from './support.js';

const JOBS = 3000;

/** Each has `sh` run every line of the file. */
const PEERS = [
  { name: 'GNU parallel', command: 'PARALLEL_SHELL=/bin/sh parallel --will-cite -j 2 < {jobs}' },
  { name: 'xargs', command: `tr '\\n' '\\0' < {jobs} | xargs -0 -n 1 -P 2 sh -c` },
  {
    name: 'task-spooler',
    command: `export TS_SOCKET="$TMPDIR/socket" TS_SLOTS=2; trap 'tsp -K' EXIT
      while read -r line; do tsp sh -c "$line"; done < {jobs}
      tsp -w; while tsp | grep -q ' running '; do :; done`,
  },
];

/** Whole commands, start-up included. A peer of your own takes the file of commands as `{jobs}`. */
export default function launch({ peers }) {
  const jobs = join(scratch, 'jobs.txt');
  writeFileSync(jobs, 'true\n'.repeat(JOBS));
  const rivals = [...PEERS, ...peers.filter(({ command }) => command.includes('{jobs}'))];
  const runs = medianRuns([
    ...rivals.map((peer) => () => runPeer(peer, jobs)),
    () => runGridlark(jobs),
    () => runGridlark(jobs, '--no-report'),
  ]);
  printTable(
    ['Program', 'Seconds', 'Jobs a second', 'Against GNU parallel'],
    runs.map(({ name, seconds }) => [
      name,
      seconds.toFixed(2),
      whole(JOBS / seconds),
      times(runs[0].seconds / seconds),
    ]),
  );
}

/** Nothing is deleted between runs, since a file system that is busy freeing files would slow the next one. */
const freshDirectory = () => mkdtempSync(join(scratch, 'launch-'));

function runGridlark(jobs, ...flags) {
  const out = freshDirectory();
  const { seconds } = gridlark('run', jobs, '--cpus', '2', '--out', out, ...flags);
  const { completed } = JSON.parse(readFileSync(join(out, 'summary.json'), 'utf8'));
  if (completed !== JOBS) throw new Error(`Only ${completed} jobs completed.`);
  return { name: ['gridlark run', ...flags].join(' '), seconds };
}

function runPeer({ name, command }, jobs) {
  const env = { ...process.env, TMPDIR: freshDirectory() };
  const script = command.replaceAll('{jobs}', '"$1"');
  const begun = performance.now();
  const { status } = spawnSync('sh', ['-ec', script, name, jobs], {
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  if (status !== 0) throw new Error(`${name} failed.`);
  return { name, seconds: (performance.now() - begun) / 1000 };
}
