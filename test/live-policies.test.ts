import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { POLICIES } from '../src/policies/registry.ts';
import { user } from './support/cli.ts';
import { lines, until } from './support/processes.ts';

const GRID = `sites:
  - { name: near, price: 1, pools: [{ name: small, cpus: 1, speed: 2 }] }
  - { name: far, price: 2, pools: [{ name: big, cpus: 2 }] }`;

const MODULE = resolve('examples/smallest-first.js');
/** The default, a search that runs in a worker thread, and a user's own. */
const QUICK = ['auto', 'cuckoo', MODULE];

for (const policy of [...POLICIES.map(({ name }) => name), MODULE])
  test(`${policy} runs real jobs`, { tags: QUICK.includes(policy) ? [] : 'slow' }, async () => {
    const { ok, write, path } = user();
    write('grid.yaml', GRID);
    write(
      'jobs.yaml',
      `jobs:
  - { name: tasks, run: echo task >> ran, array: 1-5, time: 1m, deadline: 1h }
  - { name: wide, run: echo wide >> ran, cpus: 2, after: [tasks] }`,
    );
    await ok('run', 'jobs.yaml', '--grid', 'grid.yaml', '--policy', policy);
    expect(lines(path('ran'))).toEqual(['task', 'task', 'task', 'task', 'task', 'wide']);
  });

test("a search's scores reach explain", { tags: 'slow' }, async () => {
  const { serve, submit, json, write } = user();
  write('grid.yaml', GRID);
  await serve('--grid', 'grid.yaml', '--policy', 'max-min');
  const id = await submit('true', '--time', '100s', '--wait');
  expect(await json('explain', id)).toMatchObject({
    reason: expect.stringContaining('by max-min'),
    pools: [
      { pool: 'small', chosen: true, score: 50 },
      { pool: 'big', chosen: false, score: 100 },
    ],
  });
});

test(
  'cuckoo promises, refuses with a reason, and keeps its word across a restart',
  { tags: 'slow' },
  async () => {
    const { serve, submit, run, json, write } = user();
    const flags = ['--cpus', '1', '--policy', 'cuckoo'];
    const broker = await serve(...flags);
    await submit(until('go'), '--time', '1h');
    const promised = await submit('true', '--time', '1h', '--deadline', '130m');
    await broker.kill();
    await serve(...flags);
    expect(await run('submit', '--time', '1h', '--deadline', '130m', '--', 'true')).toMatchObject({
      status: 3,
      stderr: expect.stringContaining('too late'),
    });
    write('go');
    await run('wait', promised);
    expect(await json('show', promised)).toMatchObject({ state: 'completed', promise: 'firm' });
  },
);
