import { readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { describe, expect, test } from 'vitest';
import { gridOf } from '../../test/support/builders.ts';
import { fakeWorld } from '../../test/support/fake-world.ts';
import { allOf } from './queries/listing.ts';
import { createServer } from './http/server.ts';

const command = ['true'];
const FAILED = { how: 'exited', exitCode: 2 };
const states = async (broker) => (await broker.jobs()).map(({ id, state }) => `${id} ${state}`);

describe('after a restart', () => {
  test('running jobs are asked about and keep their GPUs, and only an unstarted one runs again', async () => {
    const world = fakeWorld();
    const grid = gridOf({ cpus: 4, gpus: 2 });
    await world.boot({ grid }).submit({ command, gpus: 1, array: '1-3', requeue: false });
    const broker = world.boot({ grid });
    expect(world.recoveries).toEqual(world.launches.map(({ tag }) => tag));
    world.end(1, { how: 'unstarted' });
    world.end(0, { how: 'lost', detail: 'the machine restarted' });
    expect(
      world.launches.map(({ environment, gpuSlots }) => [environment.GRIDLARK_TASK, ...gpuSlots]),
    ).toEqual([
      ['1', 0],
      ['2', 1],
      ['2', 1],
      ['3', 0],
    ]);
    expect(await states(broker)).toEqual(['1.1 lost', '1.2 running', '1.3 running']);
  });

  test('a cancel that was under way is carried through', async () => {
    const world = fakeWorld();
    const first = world.boot();
    await first.cancel([(await first.submit({ command })).id]);
    const broker = world.boot();
    expect(world.stops).toHaveLength(2);
    world.end(0, { how: 'unstarted' });
    expect(await states(broker)).toEqual(['1 cancelled']);
  });

  test('on a smaller grid, a running job finishes and one that no longer fits is rejected', async () => {
    const world = fakeWorld();
    const first = world.boot({ grid: gridOf({ name: 'old', cpus: 4 }) });
    for (const request of [{ cpus: 4 }, { cpus: 4 }, { after: ['2'] }, { after: ['1'] }])
      await first.submit({ command, ...request });
    const broker = world.boot({ grid: gridOf(1) });
    world.end(0);
    expect(await states(broker)).toEqual(['1 completed', '2 rejected', '3 cancelled', '4 running']);
  });

  test("a promise, its reservation and the policy's state are all still there", async () => {
    const world = fakeWorld();
    const restored = [];
    const create = () => ({
      decide(round) {
        for (const job of round.arrivals) {
          round.reserve([{ job, pool: round.pools[0], startMs: round.nowMs + 5000 }]);
          round.promise(job, { kind: 'firm', probability: 1 });
        }
      },
      save: () => ({ learnt: 1 }),
      restore: (saved) => restored.push(saved),
    });
    const deadline = new Date(world.nowMs + 60_000).toISOString();
    expect(
      (await world.boot({ create }).submit({ command, limitSeconds: 10, deadline })).promise,
    ).toBe('firm');
    const broker = world.boot({ create });
    world.advance(4999);
    expect((await broker.job('1')).state).toBe('queued');
    world.advance(1);
    expect(await broker.job('1')).toMatchObject({ state: 'running', promise: 'firm' });
    expect(restored).toEqual([{ learnt: 1 }]);
  });

  test('a database from a later release is refused, untouched', () => {
    const world = fakeWorld();
    new Database(world.databasePath).exec('PRAGMA user_version = 999').close();
    const before = readFileSync(world.databasePath);
    expect(() => world.boot()).toThrow('upgrade Gridlark');
    expect(readFileSync(world.databasePath)).toEqual(before);
  });
});

test('while the disk refuses writes nothing is acknowledged or started, and no result is lost', async () => {
  const world = fakeWorld();
  const broker = world.boot();
  await broker.submit({ command, array: '1-2' });
  world.store.database.pragma('query_only = ON');
  await expect(broker.submit({ command })).rejects.toThrow('readonly');
  world.end(0, FAILED);
  expect([world.launches.length, world.faults.length]).toEqual([1, 1]);
  expect(world.broker.healthy).toBe(false);

  world.store.database.pragma('query_only = OFF');
  world.advance(60_000);
  expect(await states(broker)).toEqual(['1.1 failed', '1.2 running']);
  expect(world.broker.healthy).toBe(true);
});

test('a policy can have slow work done, and move a restartable job', async () => {
  const world = fakeWorld();
  let target;
  const create = () => ({
    decide(round) {
      if (round.arrivals.length > 0) round.request(0);
      for (const job of round.queue) round.start(job, round.pools[target ?? 0]);
      if (target) for (const { job } of round.pools[0].running) round.stop(job);
    },
    work: (index) => index + 1,
    onAnswer: (_, index) => (target = index),
  });
  const broker = world.boot({ grid: gridOf(1, 1), create });
  await broker.submit({ command, restartable: true });
  await expect.poll(() => world.stops).toHaveLength(1);
  world.end(0, { how: 'stopped', exitCode: 143 });
  expect(await broker.job('1')).toMatchObject({
    state: 'running',
    pool: 'p2',
    attempts: [{ outcome: 'requeued' }, { outcome: null }],
  });
});

test('a budget is shared by an array, implies a limit, and is charged for time run', async () => {
  const world = fakeWorld();
  const broker = world.boot({
    grid: { sites: [{ name: 's', price: 3600, pools: [{ name: 'p', cpus: 2 }] }] },
  });
  await broker.submit({ command, array: '1-2', budget: 20 });
  expect(world.launches.map(({ limitMs }) => limitMs)).toEqual([10_000, 10_000]);
  world.end(0, { how: 'exited', exitCode: 0, startedMs: 0, endedMs: 3000 });
  world.end(1, { how: 'limit', exitCode: 137, startedMs: 0, endedMs: 15_000 });
  expect(await broker.job('1')).toMatchObject({
    cost: 13,
    budget: 20,
    state: 'timeout',
    tasks: { completed: 1, timeout: 1 },
  });
  expect((await broker.job('1.2')).reason).toBe('stopped after 10s, when its budget ran out');
});

test('a retry needs its dependencies, and leaves no trace of the old result', async () => {
  const world = fakeWorld();
  const broker = world.boot();
  await broker.submit({ command });
  await broker.submit({ command, after: ['1'] });
  world.end(0, FAILED);
  expect(await broker.submit({ command, after: ['1'] })).toMatchObject({
    state: 'cancelled',
    reason: expect.stringContaining('job 1'),
  });
  await expect(broker.retry(['2'])).rejects.toThrow('job 2 depends on job 1, which is failed');
  await expect(broker.retry(['1'], { cpus: 5 })).rejects.toThrow('fits no pool');
  expect(await allOf(await broker.retry(['2', '1'], { limitSeconds: 9 }))).toMatchObject([
    { id: '1', state: 'running', exitCode: null, reason: null, attempt: 2, limitSeconds: 9 },
    { id: '2', state: 'queued' },
  ]);
  world.end(1);
  await expect(broker.retry(['1'])).rejects.toThrow('job 1 is completed');
  expect(await states(broker)).toEqual(['1 completed', '2 running', '3 cancelled']);
});

test('a batch put again keeps what completed, requeues what failed and cancels what left', async () => {
  const world = fakeWorld();
  const broker = world.boot();
  const put = (...keys) => broker.putBatch('b', { jobs: keys.map((key) => ({ key, command })) });
  await put('good', 'bad', 'slow', 'gone');
  world.end(0);
  world.end(1, FAILED);
  expect((await put('good', 'bad', 'slow', 'new')).map(({ id }) => id)).toEqual([
    '1',
    '2',
    '3',
    '5',
  ]);
  await expect(broker.putBatch('b', { jobs: [{ key: 'huge', command, cpus: 9 }] })).rejects.toThrow(
    'fits no pool',
  );
  expect(await states(broker)).toEqual([
    '1 completed',
    '2 queued',
    '3 running',
    '4 cancelled',
    '5 queued',
  ]);
});

describe('the HTTP API', () => {
  async function serve() {
    const world = fakeWorld();
    const broker = world.boot();
    const server = await createServer(world.broker, {
      token: 'secret',
      version: '1',
      onFault() {},
    });
    const call = (method, url, payload = undefined, authorization = 'Bearer secret') =>
      server.inject({ method, url, payload, headers: { authorization } });
    return { broker, call, members: world.broker.members };
  }

  test('answers 401 on every route in its OpenAPI document without a valid token', async () => {
    const { call, members } = await serve();
    const revoked = (await members.add({ name: 'ada' })).token;
    await members.remove('ada');
    const { paths } = (await call('GET', '/api/v1/openapi.json')).json();
    expect(
      paths['/api/v1/jobs'].post.requestBody.content['application/json'].schema.required,
    ).toEqual(['command']);
    const routes = Object.entries(paths)
      .filter(([path]) => path !== '/health')
      .flatMap(([path, methods]) =>
        Object.keys(methods).map((method) => [method, path.replace(/{\w+}/, '1')]),
      );
    expect(routes.length).toBeGreaterThanOrEqual(10);
    for (const [method, path] of [...routes, ['get', '/api/v1/unknown']]) {
      for (const authorization of ['', 'Bearer wrong', 'secret', `Bearer ${revoked}`]) {
        expect(
          (await call(method, path, undefined, authorization)).statusCode,
          `${method} ${path}`,
        ).toBe(401);
      }
    }
  });

  test.each([
    [{ command: [] }, 400, 'command: needs at least'],
    [{ command: ['a\0b'] }, 400, 'NUL'],
    [{ command, cpu: 2 }, 400, 'cpu'],
    [{ command, array: '9-1' }, 400, 'runs backwards'],
    [{ command, site: 'sit' }, 400, 'did you mean "site"?'],
    [{ command, after: ['7'] }, 404, 'there is no job 7'],
    [{ command, deadline: '2000-01-01T00:00:00Z' }, 422, 'the deadline has passed'],
  ])('refuses %j and stores nothing', async (body, status, message) => {
    const { broker, call } = await serve();
    const response = await call('POST', '/api/v1/jobs', body);
    expect([response.statusCode, response.json().message]).toEqual([
      status,
      expect.stringContaining(message),
    ]);
    expect(await broker.jobs()).toEqual([]);
  });

  test('holds a request for changes until there is one', async () => {
    const { broker, call } = await serve();
    const { revision } = await broker.submit({ command });
    const waiting = broker.jobs({ changedAfter: revision, waitSeconds: 60 });
    expect((await call('POST', '/api/v1/jobs', { command })).statusCode).toBe(201);
    expect(await waiting).toMatchObject([{ id: '2' }]);
  });
});

test('a batch is pruned whole or not at all, so that resuming it repeats nothing', async () => {
  const world = fakeWorld();
  const service = world.boot();
  await service.putBatch('b', { jobs: ['first', 'second'].map((key) => ({ key, command })) });
  world.end(0);
  expect((await service.prune({ olderThanSeconds: 0 })).jobs).toBe(0);
  world.end(1);
  expect((await service.prune({ olderThanSeconds: 0 })).jobs).toBe(2);
});
