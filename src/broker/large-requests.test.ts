/** Requests of more than one slice: what others can do meanwhile, and what an interruption leaves. */
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test, vi } from 'vitest';
import { gridOf } from '../../test/support/builders.ts';
import { fakeWorld } from '../../test/support/fake-world.ts';
import { OWNER_TOKEN, served } from '../../test/support/served.ts';
import { createPolicy } from '../create-policy.ts';
import { allOf } from './queries/listing.ts';
import { JOBS_A_SLICE } from './slices.ts';

const TASKS = 3.5 * JOBS_A_SLICE;
const command = ['true'];
const ARRAY = { command, array: `1-${TASKS}`, limitSeconds: 60 };
const list = (length, make) => Array.from({ length }, (_, index) => make(index));

function booted(cpus = 2, options = {}) {
  const world = fakeWorld();
  const grid = { sites: [{ ...gridOf(cpus).sites[0], allow: ['ada'] }] };
  const boot = () => world.boot({ grid, create: () => createPolicy('auto'), ...options });
  const inMinutes = (minutes) => new Date(world.nowMs + minutes * 60_000).toISOString();
  const count = (query = {}) => world.store.countJobs(query);
  const turnsUntil = async (condition) => {
    while (!condition()) await setImmediate();
  };
  return { world, boot, service: boot(), inMinutes, count, turnsUntil };
}

/** The most rows that the work wrote in one commit. */
async function largestCommit(world, work) {
  let [most, last] = [0, world.store.revision];
  const stop = world.broker.parts.dispatcher.onCommit(() => {
    most = Math.max(most, world.store.revision - last);
    last = world.store.revision;
  });
  await work();
  stop();
  return most;
}

test('an array is not taken for the request before it, whose failed commit left its ids free', async () => {
  const { world, service, count } = booted();
  const transaction = world.store.transaction.bind(world.store);
  vi.spyOn(world.store, 'transaction').mockImplementationOnce((change) =>
    transaction(() => {
      change();
      throw new Error('the disk is full');
    }),
  );
  const answers = await Promise.allSettled([service.submit({ command }), service.submit(ARRAY)]);
  await world.broker.catchUp();
  expect(answers.map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
  expect(count()).toBe(TASKS);
});

describe('a large array', { tags: 'slow' }, () => {
  test('is promised as it was quoted, by an engine that knows the queue', async () => {
    const { world, service, inMinutes } = booted();
    await service.submit({ command, cpus: 2, limitSeconds: 100 * 60 });
    const minutes = 100 + TASKS / 2;
    expect(await service.quote({ ...ARRAY, deadline: inMinutes(minutes - 1) })).toMatchObject({
      refusal: expect.stringContaining('deadline'),
    });
    const request = { ...ARRAY, deadline: inMinutes(minutes + 1) };
    expect(await service.quote(request)).toMatchObject({ promise: 'firm', refusal: null });
    expect(await service.submit(request)).toMatchObject({
      promise: 'firm',
      promisedAtSubmission: true,
      tasks: { queued: TASKS },
      answer: { promise: 'firm' },
    });
    expect(world.store.jobs({ id: '2' }).filter((job) => !job.reservation)).toEqual([]);
  });

  test('is refused with nothing queued, or takes its counter-offer', async () => {
    const { service, inMinutes, count } = booted();
    const request = { ...ARRAY, deadline: inMinutes(60) };
    await expect(service.submit(request)).rejects.toMatchObject({ offers: [{ promise: 'firm' }] });
    expect(count()).toBe(0);
    expect(await service.submit({ ...request, acceptOffer: true })).toMatchObject({
      id: '1',
      promise: 'firm',
      asked: { deadline: request.deadline },
    });
  });

  test('is not granted the room that another is being given', async () => {
    const { service, inMinutes } = booted();
    const request = { ...ARRAY, deadline: inMinutes(TASKS / 2 + 1) };
    expect(
      await Promise.allSettled([service.submit(request), service.submit(request)]),
    ).toMatchObject([{ value: { promise: 'firm' } }, { reason: { code: 'unmeetable' } }]);
  });

  test('lets a small job in while it is stored', async () => {
    const { service, count, turnsUntil } = booted();
    const large = service.submit(ARRAY);
    await turnsUntil(() => count() > 0);
    expect(await service.submit({ command })).toMatchObject({ id: '2', state: 'running' });
    expect(count({ id: '1' })).toBeLessThan(TASKS);
    expect((await large).tasks).toEqual({ queued: TASKS - 1, running: 1 });
  });

  test('can be cancelled, or waited for, before it is all in', async () => {
    const { world, service, count, turnsUntil } = booted();
    const large = service.submit(ARRAY);
    await turnsUntil(() => count() > 0);
    const [, dependant] = await Promise.all([large, service.submit({ command, after: ['1'] })]);
    expect(dependant.state).toBe('queued');

    void service.submit(ARRAY);
    await turnsUntil(() => count({ id: '3' }) > 0);
    expect(await allOf(await service.cancel(['3']))).toHaveLength(TASKS);
    expect(count({ id: '3', state: 'cancelled' })).toBe(TASKS);
    expect(world.faults).toEqual([]);
  });

  test('leaves nothing if the broker dies while storing it, and its key can be used again', async () => {
    const { world, service, boot, count, turnsUntil } = booted();
    void service.submit(ARRAY, { idempotencyKey: 'k' });
    await turnsUntil(() => count() > JOBS_A_SLICE);
    const receipt = await boot().submit(ARRAY, { idempotencyKey: 'k' });
    expect(count()).toBe(TASKS);
    expect(world.launches.map(({ arrayId }) => arrayId)).toEqual([receipt.id, receipt.id]);
  });

  test('is admitted and promised in full if the broker dies after storing it', async () => {
    const { world, service, boot, inMinutes, count, turnsUntil } = booted();
    const request = { ...ARRAY, deadline: inMinutes(TASKS) };
    void service.submit(request, { idempotencyKey: 'k' });
    await turnsUntil(() => world.launches.length > 0);
    expect(world.store.job(`1.${TASKS}`).promise).toBeNull();
    expect(await boot().submit(request, { idempotencyKey: 'k' })).toMatchObject({
      id: '1',
      promise: 'firm',
    });
    expect([count(), world.launches.length]).toEqual([TASKS, 2]);
  });

  test.for([
    ['fails if the disk fills while it is stored', 'addJob', 0],
    ['succeeds if the disk fills only later', 'updateJob', TASKS],
  ])('%s', async ([, write, jobsLeft]) => {
    const { world, service, inMinutes, count, turnsUntil } = booted();
    const real = world.store[write].bind(world.store);
    let calls = 0;
    vi.spyOn(world.store, write).mockImplementation((...args) => {
      if (++calls === 2.5 * JOBS_A_SLICE) throw new Error('the disk is full');
      return real(...args);
    });
    const [{ status }] = await Promise.allSettled([
      service.submit({ ...ARRAY, deadline: inMinutes(TASKS) }),
    ]);
    expect(status).toBe(jobsLeft > 0 ? 'fulfilled' : 'rejected');
    world.advance(2000);
    await turnsUntil(() => world.store.arrivals.all().length === 0);
    expect(world.store.jobs().filter(({ promise }) => promise)).toHaveLength(jobsLeft);
    expect(count()).toBe(jobsLeft);
  });
});

describe('requests that overlap', () => {
  const jobs = [{ key: 'k', ...ARRAY }];

  test.for([
    ['retry', (service) => service.retry(['1'])],
    ['resume', (service) => service.putBatch('b', { jobs })],
  ])('a cancel during a %s covers all that it queues', async ([, queueAgain]) => {
    const { world, service, count, turnsUntil } = booted(1);
    await service.putBatch('b', { jobs });
    await service.cancel(['1']);
    world.end(0, { how: 'stopped' });
    const again = queueAgain(service);
    await turnsUntil(() => count({ unfinished: true }) > 0);
    const [cancelled] = await Promise.all([service.cancel(['1']), again]);
    expect([(await allOf(cancelled)).length, count({ state: 'queued' })]).toEqual([TASKS, 0]);
  });

  test('of two retries of one job, the second is a conflict', async () => {
    const { world, service } = booted();
    await service.submit({ command });
    world.end(0, { how: 'exited', exitCode: 1 });
    const retries = [5, 500].map((limitSeconds) => service.retry(['1'], { limitSeconds }));
    expect(await Promise.allSettled(retries)).toMatchObject([
      { status: 'fulfilled' },
      { reason: { code: 'conflict' } },
    ]);
  });

  test.for([0, 2, 5, 9])(
    'a member who is removed %d turns into a batch leaves no job',
    async (turns) => {
      const { world, count } = booted(1);
      const { members } = world.broker;
      const ada = world.broker.serviceFor(
        members.identify((await members.add({ name: 'ada' })).token),
      );
      const put = ada.putBatch('b', { jobs: list(TASKS, (key) => ({ key: `${key}`, command })) });
      const settled = Promise.allSettled([put]);
      for (let turn = 0; turn < turns; turn++) await setImmediate();
      await Promise.all([members.remove('ada'), settled]);
      expect(count({ state: 'queued' })).toBe(0);
      expect(world.stops).toEqual(world.launches.map(({ tag }) => tag));
    },
  );

  test('a restart admits no job of a request that was still being stored', async () => {
    const { world, service, boot, inMinutes, count, turnsUntil } = booted(1);
    void service.submit({ ...ARRAY, array: `1-${4 * TASKS}` });
    await turnsUntil(() => count() > 0);
    const late = [
      { key: 'k', ...ARRAY, array: `1-${JOBS_A_SLICE + 1}`, deadline: inMinutes(TASKS) },
    ];
    void service.putBatch('b', { jobs: late, onRefusal: 'withdraw' });
    await turnsUntil(() => world.store.arrivals.of(2)?.phase === 'admitting');
    expect(world.store.arrivals.of(1).phase).toBe('storing');
    boot();
    await turnsUntil(() => world.store.arrivals.all().length === 0);
    expect([count(), world.launches[0].arrayId, world.faults]).toEqual([JOBS_A_SLICE + 1, '2', []]);
  });
});

test('a stored job whose quote fails is rejected with the cause', async () => {
  const quoteOnCopy = () => Promise.reject(new Error('out of memory'));
  const { service, inMinutes } = booted(1, { quoteOnCopy });
  const jobs = [{ key: 'k', ...ARRAY, deadline: inMinutes(TASKS) }];
  await service.putBatch('b', { jobs, onRefusal: 'withdraw' });
  expect(await service.job('1')).toMatchObject({
    tasks: { rejected: TASKS },
    reason: expect.stringContaining('out of memory'),
  });
});

test('a stored array gets its receipt even if no engine can be rebuilt', async () => {
  const { world, service } = booted(1, {
    grid: { sites: [{ ...gridOf(1).sites[0], kind: 'ssh' }] },
  });
  world.listener.onReport(service.sites()[0].name, { load: 0, seesProbe: true });
  const writable = (is) => world.store.database.pragma(`query_only = ${Number(!is)}`);
  const stop = world.broker.parts.dispatcher.onCommit(() =>
    writable(world.store.arrivals.of(1)?.phase !== 'admitting'),
  );
  expect(await service.submit(ARRAY)).toMatchObject({ id: '1' });
  expect(world.broker.healthy).toBe(false);
  stop();
  writable(true);
});

test(
  'no request, nor one failure with many dependants, is written in one commit',
  { tags: 'slow' },
  async () => {
    const { world, service, inMinutes, count, turnsUntil } = booted(1);
    const size = 8 * JOBS_A_SLICE;
    const jobs = list(size, (key) => ({ key: `${key}`, command }));
    await service.submit({ command });
    const requests = {
      submit: () => service.submit({ ...ARRAY, array: `1-${size}`, after: ['1'] }),
      cancel: () => service.cancel(['2']),
      retry: () => service.retry(['2'], { deadline: inMinutes(size) }),
      async failure() {
        world.end(0, { how: 'exited', exitCode: 1 });
        // It comes while some of its dependency's tasks still read as queued.
        expect((await service.submit({ command, after: ['2.1'] })).state).toBe('cancelled');
        await turnsUntil(() => count({ unfinished: true }) === 0);
      },
      batch: () => service.putBatch('b', { jobs }),
      resume: () => service.putBatch('b', { jobs: jobs.map((job) => ({ ...job, priority: 60 })) }),
      empty: () => service.putBatch('b', { jobs: [] }),
    };
    for (const [name, request] of Object.entries(requests)) {
      const { revision } = world.store;
      expect(await largestCommit(world, request), name).toBeLessThan(size / 2);
      expect(world.store.revision - revision, name).toBeGreaterThanOrEqual(size - 1);
    }
    expect(world.faults).toEqual([]);
  },
);

test('a failure drops its dependants over several steps, and spares none that change meanwhile', async () => {
  const { world, service, count, turnsUntil } = booted(1);
  const { members } = world.broker;
  const ada = world.broker.serviceFor(members.identify((await members.add({ name: 'ada' })).token));
  await ada.submit({ command });
  await ada.submit({ command, array: `1-${4 * TASKS}`, after: ['1'] });
  await ada.submit({ command, after: ['2'] });
  world.end(0, { how: 'exited', exitCode: 1 });
  expect(world.broker.parts.scheduler.engine.size).toBeGreaterThan(TASKS);
  await Promise.all([
    members.add({ name: 'ada', replace: true }),
    service.submit({ command, after: ['3'] }),
  ]);
  await turnsUntil(() => count({ unfinished: true }) === 0);
  expect([count({ state: 'cancelled' }), world.launches.length]).toEqual([4 * TASKS + 2, 1]);
});

test('a large batch keeps its order, and answers each refusal', async () => {
  const { world, service, inMinutes, count } = booted(1);
  const jobs = [
    ...list(JOBS_A_SLICE - 2, (key) => ({ key: `${key}`, command })),
    { key: 'small', ...ARRAY, array: '1-5', deadline: inMinutes(1) },
    { key: 'large', ...ARRAY, deadline: inMinutes(1) },
    { key: 'after large', command, after: ['large'] },
    { key: 'last', command, after: ['0'] },
  ];
  const receipt = await service.putBatch('b', { jobs, onRefusal: 'withdraw' });
  expect(receipt).toEqual(jobs.map(({ key }, index) => ({ key, id: `${index + 1}` })));
  expect(count({ state: 'rejected' })).toBe(5 + TASKS);
  expect(receipt.slice(-2).map(({ id }) => world.store.job(id).state)).toEqual([
    'cancelled',
    'queued',
  ]);
});

describe('a long list', () => {
  test('is of one instant, however slowly it is read', async () => {
    const { world, service } = booted();
    await service.submit(ARRAY);
    const pages = service.jobPages({ changedAfter: 0 });
    const { value: first } = await pages.next();
    const { revision } = world.store;
    await service.cancel(['1.3', `1.${TASKS}`]);
    const jobs = [...first, ...(await allOf(pages))];
    expect(jobs.map(({ id }) => id)).toEqual(list(TASKS, (index) => `1.${index + 1}`));
    expect(Math.max(...jobs.map((job) => job.revision))).toBe(revision);
  });

  test('can be paged, and narrowed to the unfinished', async () => {
    const { service, call } = await served(gridOf(1));
    await service.submit({ command, array: '0-2' });
    await service.submit({ command });
    await service.submit(ARRAY);
    await service.cancel(['1.1', '2']);
    const ids = async (query) =>
      JSON.parse((await call('GET /api/v1/jobs', OWNER_TOKEN, { query })).text).map(({ id }) => id);
    expect(await ids('after=1.0&limit=4')).toEqual(['1.1', '1.2', '2', '3.1']);
    expect(await ids('after=1&limit=1')).toEqual(['2']);
    expect(await ids('unfinished=true&limit=3')).toEqual(['1.0', '1.2', '3.1']);
    expect(await ids('after=999999999999999')).toEqual([]);
    expect(await ids('after=2')).toHaveLength(TASKS);
  });
});

test('a large body is checked and used as a small one is', async () => {
  const { call } = await served(gridOf(1));
  const name = '\ufeffcafé '.repeat(100);
  const jobs = list(1500, (key) => ({ key: `${key}`, name, command }));
  const put = async (body) => {
    const { status, text } = await call('PUT /api/v1/batches/b', OWNER_TOKEN, { body });
    return { status, answer: JSON.parse(text) };
  };
  const bad = { key: 'bad', command, cpus: 0 };
  const { message } = (await put({ jobs: [bad] })).answer;
  expect(await put({ jobs: [...jobs, bad] })).toMatchObject({
    status: 400,
    answer: { message: message.replace('jobs/0', 'jobs/1500') },
  });
  for (const some of [jobs, jobs.slice(0, 1)]) {
    const latin1 = Buffer.from(JSON.stringify({ jobs: some }), 'latin1');
    expect((await put(latin1)).answer.message).toBe('the body is not UTF-8');
  }
  expect((await put({ jobs })).answer).toHaveLength(1500);
  const { text } = await call('GET /api/v1/jobs/1500', OWNER_TOKEN);
  expect(JSON.parse(text).name).toBe(name);
});
