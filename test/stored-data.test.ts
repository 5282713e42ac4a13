/** What a release stored, every later one must open. Fixtures are only ever added. */
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { MIGRATIONS } from '../src/broker/store/migrations.ts';
import { createPolicy } from '../src/create-policy.ts';
import { FIXTURE_GRID } from './fixtures/grid.ts';
import { user } from './support/cli.ts';
import { fakeWorld } from './support/fake-world.ts';

const fixture = (name) => resolve('test/fixtures', name);

test.for(MIGRATIONS.map((_, index) => index + 1))(
  'a database of format %d shows the same jobs, and its unfinished ones go on',
  (format) => {
    const { nowMs, jobs } = JSON.parse(readFileSync(fixture(`format-${format}.json`), 'utf8'));
    const world = Object.assign(fakeWorld(), { nowMs });
    new Database(world.databasePath)
      .exec(readFileSync(fixture(`format-${format}.sql`), 'utf8'))
      .close();

    const desk = world.boot({ grid: FIXTURE_GRID, create: () => createPolicy('auto') });
    expect(world.store.jobs().map(({ id }) => desk.job(id))).toMatchObject(jobs);
    expect(world.broker.members.list()).toMatchObject([{ name: 'ada', groups: ['physics'] }]);
    expect(desk.sites().map(({ draining }) => draining)).toEqual([false, true]);

    world.listener.onEnd(world.recoveries[0], { how: 'exited', exitCode: 0 });
    world.advance(0);
    for (let index = 0; index < world.launches.length; index++) world.end(index);
    expect(world.launches.map(({ command }) => command.join(' '))).toEqual([
      'align a',
      'align b',
      'fit',
      'fit',
    ]);
    expect(desk.submit({ command: ['next'] }).id).toBe('8');
  },
);

test.for(['auto', 'sla-learn'])('a file of experience from %s can be imported', async (policy) => {
  const { ok } = user();
  const path = fixture(`experience-1-${policy}.json`);
  await ok('experience', 'import', path);
  expect(JSON.parse(await ok('experience', 'export', '--policy', policy)).state).toEqual(
    JSON.parse(readFileSync(path, 'utf8')).state,
  );
});
