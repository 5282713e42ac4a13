import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { MINUTE_MS } from '../../model/units.ts';

const JOB = { command: ['true'], limitSeconds: 60 };
const UNSTARTED = { how: 'unstarted' };

/** One CPU, where job 1 has had ten tasks of `ranMs` each, and job 2 runs. */
async function afterShortJobs({ ranMs = 1, policy = 'auto' } = {}) {
  const world = fakeWorld();
  const boot = () => world.boot({ grid: gridOf(1), create: () => createPolicy(policy) });
  const service = boot();
  const exited = (exitCode = 0) => {
    const { nowMs } = world;
    return { how: 'exited', exitCode, startedMs: nowMs - ranMs, endedMs: nowMs };
  };
  await service.submit({ ...JOB, array: '1-10' });
  for (let index = 0; index < 10; index++) world.end(index, exited());
  await service.submit(JOB);
  return {
    world,
    service,
    boot,
    exited,
    /** Ends job 2, and returns the launches of the series that takes its CPU. */
    next() {
      world.end(10, exited());
      return world.launches.slice(11);
    },
    /** Gives the news of a series all at once. Null stands for a follower that runs on. */
    tell(launches, standing) {
      for (const [place, { tag }] of launches.entries()) {
        const { [place]: end = UNSTARTED } = standing;
        if (end) world.listener.onEnd(tag, end);
        else world.listener.onBegin(tag, world.nowMs);
      }
      world.advance(0);
    },
  };
}

async function flood(options) {
  const made = await afterShortJobs(options);
  await made.service.submit({ ...JOB, array: '1-100', environment: { SHARED: 'yes' } });
  return { ...made, series: made.next() };
}

const states = (service, ...tasks) =>
  Promise.all(tasks.map(async (task) => (await service.job(`3.${task}`)).state));

test('after short jobs the head of the queue goes as a series, and waits as queued', async () => {
  const { service, series } = await flood();
  expect(series.map(({ environment }) => environment.GRIDLARK_TASK).join()).toBe(
    '1,2,3,4,5,6,7,8,9,10,11',
  );
  expect(series[0].environment.SHARED).toBe('yes');
  expect(await states(service, 1, 2)).toEqual(['running', 'queued']);
  expect((await service.job('3.2')).reason).toContain('behind job 3.1');
});

test.for([{ ranMs: 100 }, { policy: 'easy' }, { policy: 'fcfs' }])(
  'there is no series with %o',
  async (options) => expect((await flood(options)).series).toHaveLength(1),
);

test.for([
  { limitSeconds: 61 },
  { memoryBytes: 1 },
  { priority: 1 },
  { budget: 5 },
  { requeue: false },
  { environment: { OTHER: '1' } },
])('a series stops short of jobs with %o', async (difference) => {
  const { service, next } = await afterShortJobs();
  await service.submit({ ...JOB, array: '1-3' });
  await service.submit({ ...JOB, array: '1-100', ...difference });
  expect(next().map(({ arrayId }) => arrayId)).toEqual(['3', '3', '3']);
});

test.for([60, undefined])(
  'jobs with deadlines and a limit of %s go one by one',
  async (limitSeconds) => {
    const { world, service, next } = await afterShortJobs();
    const deadline = new Date(world.nowMs + 1000 * MINUTE_MS).toISOString();
    await service.submit({ ...JOB, limitSeconds, array: '1-100', deadline, bestEffort: true });
    expect(next()).toHaveLength(1);
  },
);

test('a slow follower keeps the CPU, and those behind it wait again with no attempt', async () => {
  const { world, service, series, tell, exited } = await flood();
  tell(series, [exited(), exited(7), null]);
  expect(await states(service, 1, 2, 3, 4)).toEqual(['completed', 'failed', 'running', 'queued']);
  expect(await service.job('3.4')).toMatchObject({ attempt: 0, attempts: [], reason: null });
  expect(world.launches).toHaveLength(11 + series.length);

  world.end(13, { ...exited(), startedMs: world.nowMs - MINUTE_MS });
  expect(world.launches.slice(11 + series.length)).toMatchObject([
    { stdoutPath: expect.stringMatching(/\/3\.4\.out$/) },
  ]);
});

test('a cancelled follower that never began is not queued again', async () => {
  const { world, service, series, tell, exited } = await flood();
  await service.cancel(['3.2']);
  expect(world.stops).toEqual([series[1].tag]);
  tell(series, [exited()]);
  expect(await service.job('3.2')).toMatchObject({ state: 'cancelled', attempts: [] });
  expect(await states(service, 3)).toEqual(['running']);
});

test('a lost series is run again', async () => {
  const { service, series, tell } = await flood();
  tell(
    series,
    series.map(() => ({ how: 'lost' })),
  );
  expect((await service.job('3.2')).attempts[0]).toMatchObject({ outcome: 'lost' });
  expect(await states(service, 1, 2)).toEqual(['running', 'queued']);
});

test('a promise made during a series holds through a restart, and the pool is not overbooked', async () => {
  const { world, service, boot, series, tell, exited } = await flood();
  const deadline = new Date(world.nowMs + 2 * MINUTE_MS).toISOString();
  expect((await service.submit({ ...JOB, deadline })).promise).toBe('firm');
  boot();
  expect(world.recoveries).toEqual(series.map(({ tag }) => tag));
  world.advance(100);
  tell(series, [exited(), null]);
  boot();
  expect(world.launches).toHaveLength(11 + series.length);
  expect(world.store.job('4').reservation).toMatchObject({ startMs: 1e12 + MINUTE_MS });
});

test('a job that waits for followers has a firm promise, whether they run or come back', async () => {
  const { world, service, boot, series, tell, exited } = await flood();
  const deadline = new Date(world.nowMs + 1000 * MINUTE_MS).toISOString();
  expect((await service.submit({ ...JOB, deadline, after: ['3'] })).promise).toBe('firm');
  const reserved = (...ids) => ids.map((id) => world.store.job(id).reservation !== null);
  boot();
  expect(reserved('3.2', '3.3', '3.4', '4')).toEqual([true, true, true, true]);
  tell(series, [exited(), exited(), null]);
  boot();
  expect(reserved('3.2', '3.3', '3.4', '4')).toEqual([false, false, true, true]);
});

test('a job that must not be repeated leads no series', async () => {
  const { service, next } = await afterShortJobs();
  await service.submit({ ...JOB, requeue: false });
  await service.submit({ ...JOB, array: '1-100' });
  expect(next()).toHaveLength(1);
});

test('a series that comes back to a grid where it no longer fits is rejected', async () => {
  const { world, series, tell } = await flood();
  const service = world.boot({ grid: { sites: [{ name: 'new', pools: [] }] } });
  tell(series, []);
  expect(await states(service, 1, 2, 100)).toEqual(['rejected', 'rejected', 'rejected']);
});

test("a resumed batch's new limit holds for followers that come back", async () => {
  const { service, next, tell } = await afterShortJobs();
  const put = (limitSeconds) =>
    service.putBatch('b', { jobs: [{ ...JOB, key: 'k', array: '1-100', limitSeconds }] });
  await put(60);
  const series = next();
  await put(120);
  tell(series, []);
  expect((await service.job('3.5')).limitSeconds).toBe(120);
});
