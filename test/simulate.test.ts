import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import * as library from '../dist/index.js';
import { expectRefusal, user } from './support/cli.ts';

const [LOG, GRID] = ['week.csv', 'grid.yaml'].map((name) => resolve('examples/replay', name));

test('the command writes the same files each time, with the figures that the library gives', async () => {
  const { ok, path } = user();
  const read = (...names) => readFileSync(path(...names), 'utf8');
  expect(await ok('simulate', LOG, '--grid', GRID, '--out', 'a')).toMatch(
    /Deadlines met +\d+ of \d+/,
  );
  await ok('simulate', LOG, '--grid', GRID, '--out', 'b');
  expect(read('a', 'jobs.csv')).toBe(read('b', 'jobs.csv'));
  const { summary } = library.simulate(library.readWorkload(LOG), { grid: library.readGrid(GRID) });
  expect(JSON.parse(read('a', 'summary.json'))).toEqual(summary);
  expect(summary.completed).toBe(400);
});

test('failures are counted, and bad ones refused', { tags: 'slow' }, async () => {
  const { ok, json, run } = user();
  const replay = [LOG, '--grid', GRID, '--outages', '1d/1h', '--stalls', '5%'];
  expect(await ok('simulate', ...replay)).toMatch(/Outages +[1-9][^]*Attempts rescheduled +[1-9]/);
  const { failures } = await json('simulate', ...replay, '--no-requeue');
  expect(failures.requeued).toBe(0);
  expect(failures.lost).toBeGreaterThan(failures.stalls);
  expect(await ok('compare', ...replay, '--policies', 'easy,mct', '--seeds', '2')).toMatch(
    /REQUEUED +LOST[^]*over 2 seeds\./,
  );
  expectRefusal(await run('simulate', LOG, '--outages', '1d'), 'like 30d/4h');
  expectRefusal(await run('simulate', LOG, '--outages', '0/1h'), 'a second or more');
  expectRefusal(await run('simulate', LOG, '--stalls', '101'), 'from 0 to 100');
  expectRefusal(await run('simulate', LOG, '--no-requeue'), 'needs --outages or --stalls');
});

test('what had to be assumed is said', async () => {
  const { run, write } = user();
  write('log', 'runtime,cpus\n10,4\n0,1');
  const { stdout, stderr } = await run('simulate', 'log');
  expect(stderr).toContain('runs on 4 CPUs');
  expect(stdout).toMatch(/Skipped +1 \(no positive run time: 1\)[^]*perfect estimates/);
});

test('inspect counts usable jobs and classes them', async () => {
  const { json, write } = user();
  write('log', 'runtime\n0\n1\n100\n5000\n2');
  expect(await json('inspect', 'log', '--first', '3')).toMatchObject({
    jobs: 3,
    skipped: 1,
    classes: [
      { name: 'light', jobs: 1 },
      { name: 'medium', minRuntime: 100 },
      { name: 'heavy', maxRuntime: 5000 },
    ],
  });
});

test('bad input writes nothing', async () => {
  const { run, write, path } = user();
  write('log.csv', 'id,runtime,after\na,5,b\nb,5,a');
  expectRefusal(
    await run('simulate', 'log.csv', '--cpus', '1', '--out', 'out'),
    'log.csv: dependency cycle',
  );
  expectRefusal(await run('simulate', 'absent.csv', '--out', 'out'), 'absent.csv: no such file');
  expectRefusal(
    await run('simulate', LOG, '--policy', 'best', '--out', 'out'),
    'unknown policy "best"',
  );
  expect(existsSync(path('out'))).toBe(false);
});

test('the library exports what it has promised to keep', () => {
  expect(Object.keys(library).sort()).toEqual([
    'Client',
    'Engine',
    'GridlarkError',
    'createPolicy',
    'readGrid',
    'readWorkload',
    'simulate',
  ]);
});
