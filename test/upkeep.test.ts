// @module-tag slow
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';

test('a backup of a running broker is a home with its jobs, logs and members', async () => {
  const { serve, submit, ok, run, json, start, path } = user();
  expectRefusal(await run('backup', 'copy'), "holds no broker's records");
  await serve();
  await submit('echo kept', '--wait');
  await ok('member', 'add', 'ada');
  await ok('drain', 'local');
  await submit('echo later');
  const before = await json('show', '1');
  await ok('backup', 'copy');
  expectRefusal(await run('backup', 'copy'), 'exists already', 1);
  expect(
    [path('copy'), path('copy/gridlark.db')].map((each) => statSync(each).mode & 0o077),
  ).toEqual([0, 0]);

  const env = { GRIDLARK_HOME: path('copy') };
  const restored = start(['serve'], env);
  await expect.poll(() => restored.output.stdout).toContain('listening');
  const there = async (...args) => (await start(args, env).done).stdout;
  expect(JSON.parse(await there('show', '1', '--json'))).toMatchObject({
    ...before,
    attempts: [{ exitCode: 0 }],
  });
  expect(await there('member', 'list')).toContain('ada');
  await there('resume', 'local');
  await there('wait', '2');
  expect([await there('logs', '1'), await there('logs', '2')]).toEqual(['kept\n', 'later\n']);
});

test('prune removes old jobs and their logs, but nothing that a waiting job needs', async () => {
  const { serve, submit, ok, run, json, home } = user();
  const broker = await serve();
  const needed = await submit('echo needed', '--wait');
  await submit('echo old', '--wait', '--array', '1-2');
  await ok('drain', 'local');
  const waiting = await submit('true', '--after', needed);
  const ids = async () => (await json('jobs')).map(({ id }) => id);

  expectRefusal(await run('prune', '--older-than', '30'), 'give a unit');
  expect(await json('prune', '--older-than', '1h')).toEqual({ jobs: 0, logBytes: 0 });
  expect(await ok('prune', '--older-than', '0', '--dry-run')).toContain('Would remove 2 jobs');
  expect(await json('prune', '--older-than', '0')).toEqual({ jobs: 2, logBytes: 8 });
  expect(await ids()).toEqual([needed, waiting]);
  expect(readdirSync(join(home, 'logs')).sort()).toEqual(['1.err', '1.out']);

  await ok('resume', 'local');
  await ok('wait', waiting);
  const { revision } = await json('show', waiting);
  await ok('prune', '--older-than', '0');
  await broker.kill();
  await serve();
  await submit('true');
  const [next, ...others] = await json('jobs');
  expect([next.id, next.revision > revision, others]).toEqual(['4', true, []]);
});
