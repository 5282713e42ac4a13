import { expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { jobStatus } from './job-views.ts';

test('a job that was read as running has no exit code, though it has ended since', async () => {
  const world = fakeWorld();
  await world.boot().submit({ command: ['true'] });
  const read = world.store.job('1');
  world.end(0);
  expect(jobStatus(read, world.store)).toMatchObject({ state: 'running', exitCode: null });
  expect(jobStatus(world.store.job('1'), world.store)).toMatchObject({ exitCode: 0 });
});
