import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { overviewOf } from '../../cli/jobs/overview.ts';

const command = ['true'];
const idsOf = (jobs) => jobs.map(({ id }) => id);

test('an array is one entry, which agrees with its detail, also across pages', async () => {
  const world = fakeWorld();
  const service = world.boot({ grid: gridOf(2) });
  const deadline = new Date(world.nowMs + 500).toISOString();
  await service.submit({ command, array: '1-2500', limitSeconds: 10, deadline, bestEffort: true });
  world.advance(1000);
  world.end(0);
  world.end(1, { how: 'exited', exitCode: 3 });
  const { jobs, omitted } = await service.summaries();
  const { state, tasks, startedAt, expectedFinishAt, lateTasks, lateSeconds } =
    await service.job('1');
  expect(tasks).toEqual({ completed: 1, failed: 1, running: 2, queued: 2496 });
  expect((Date.parse(expectedFinishAt) - world.nowMs) / 10_000).toBeCloseTo(1249, -1);
  expect(jobs).toMatchObject([
    { id: '1', state, tasks, startedAt, expectedFinishAt, lateTasks, lateSeconds, sites: ['site'] },
  ]);
  expect(omitted).toEqual({});
  expect((await service.summaries({ state: 'failed' })).jobs).toMatchObject([{ id: '1', tasks }]);
  expect((await service.summaries({ id: '1.2' })).jobs).toMatchObject([{ id: '1.2', exitCode: 3 }]);
});

test('the overview has unfinished and recent jobs, and counts the others', async () => {
  const world = fakeWorld();
  const service = world.boot();
  for (let job = 0; job < 15; job++) await service.submit({ command });
  for (let job = 0; job < 13; job++) {
    world.advance(1000);
    world.end(job, { how: 'exited', exitCode: job === 0 ? 1 : 0 });
  }
  async function shown(filter, all, room) {
    const { table, lastLine } = await overviewOf(service, [filter], all, room);
    return [table.slice(1).map((line) => parseInt(line)), lastLine?.split('. ')[0]];
  }
  const from = (first) => Array.from({ length: 16 - first }, (_, index) => first + index);
  expect(await shown({})).toEqual([from(4), 'Not shown: 3 jobs (2 completed, 1 failed)']);
  expect(await shown({}, true)).toEqual([from(1), undefined]);
  expect(await shown({}, true, 3)).toEqual([from(13), expect.stringContaining('12 jobs')]);
  world.advance(25 * 3600_000);
  expect(await shown({})).toEqual([from(14), expect.stringContaining('13 jobs')]);
  expect(await shown({ state: 'failed' })).toEqual([[1], undefined]);
  expect(await shown({ user: 'nobody' })).toEqual([[], 'No job matches.']);
});

test('a name is matched whole, and only * and ? are wildcards', async () => {
  const service = fakeWorld().boot();
  for (const name of ['fit', 'fit[1]', 'outfit', '100%']) await service.submit({ command, name });
  const named = async (name) => idsOf(await service.jobs({ name }));
  expect(await Promise.all(['fit', 'fit*', 'fit[1]', '???fit', '%'].map(named))).toEqual([
    ['1'],
    ['1', '2'],
    ['2'],
    ['3'],
    [],
  ]);
  expect(idsOf((await service.summaries({ name: '*fit', user: 'owner' })).jobs)).toEqual([
    '1',
    '3',
  ]);
});

test('held and skipped tasks are counted apart', async () => {
  const world = fakeWorld();
  const service = world.boot();
  await service.submit({ command, array: '1-4' });
  await service.cancel(['1.4']);
  world.store.updateJob('1.4', { skipped: 1 });
  world.store.updateJob('1.3', { needs: { cpus: 1, hold: true } });
  expect(idsOf(await service.jobs({ held: true }))).toEqual(['1.3']);
  const { table } = await overviewOf(service, [{}], false);
  expect(table[1]).toContain('0/4 completed, 1 running, 1 held, 1 skipped');
  expect((await overviewOf(service, [{ id: '1.3' }], false)).table[1]).toContain('queued, held');
  expect((await service.job('1')).array).toMatchObject({ heldTasks: 1, failures: [] });
});
