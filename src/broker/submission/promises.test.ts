import { describe, expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { optimist, PRICED_GRID } from '../../../test/support/promising.ts';
import { createPolicy } from '../../create-policy.ts';
import { createServer } from '../http/server.ts';

const command = ['true'];
const cuckoo = () => createPolicy('cuckoo');
const ONE_PRICE = { sites: [{ name: 's', price: 3600, pools: [{ name: 'p', cpus: 2 }] }] };
const failedAfter = (ms) => ({ how: 'exited', exitCode: 1, startedMs: 0, endedMs: ms });

function booted(options = {}) {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const at = (seconds) => new Date(beganMs + seconds * 1000).toISOString();
  return { world, at, broker: world.boot(options) };
}

test('a refusal carries offers and queues nothing, and an offer outlasts a pause', async () => {
  const { world, broker, at } = booted({ create: cuckoo });
  const server = await createServer(world.broker, {
    token: 't',
    version: '0',
    onFault: expect.unreachable,
  });
  const post = (path, payload) =>
    server.inject({
      method: 'POST',
      url: `/api/v1/${path}`,
      headers: { authorization: 'Bearer t' },
      payload,
    });
  const request = { limitSeconds: 100, array: '1-3', deadline: at(250) };
  const quoted = (await post('quotes', request)).json();
  const refused = await post('jobs', { ...request, command });
  expect(quoted.offers).toMatchObject([{ changes: { deadline: at(330) }, promise: 'firm' }]);
  expect(refused.statusCode).toBe(422);
  expect(refused.json()).toEqual({
    code: 'unmeetable',
    message: quoted.refusal,
    offers: quoted.offers,
    basis: quoted.basis,
  });
  expect(await broker.jobs()).toEqual([]);

  world.advance(20_000);
  const { answer } = (
    await post('jobs', { ...request, command, ...quoted.offers[0].changes })
  ).json();
  expect(answer).toMatchObject({
    promise: 'firm',
    expectedStartAt: at(20),
    expectedFinishAt: at(320),
  });
});

test('an accepted offer replaces the terms of a whole array, and remembers them', async () => {
  const { broker } = booted({ grid: PRICED_GRID });
  const job = await broker.submit({
    command,
    limitSeconds: 10,
    array: '1-3',
    budget: 3,
    acceptOffer: true,
  });
  expect(job).toMatchObject({
    budget: 30,
    asked: { budget: 3 },
    answer: { cost: 30, site: 'slow' },
  });
});

test.each([
  ['best-effort', ['running', 'queued', 'queued'], null],
  ['accept', ['running', 'queued', 'queued'], 'firm'],
  ['withdraw', ['running', 'rejected', 'cancelled'], null],
])('a batch with onRefusal %s', async (onRefusal, states, promise) => {
  const { broker, at } = booted({ create: cuckoo });
  const urgent = { command, limitSeconds: 10, deadline: at(15) };
  const jobs = [
    { ...urgent, key: 'a' },
    { ...urgent, key: 'b' },
    { command, key: 'c', after: ['b'] },
  ];
  await broker.putBatch('batch', { jobs, onRefusal });
  const listed = await broker.jobs();
  expect(listed.map(({ state }) => state)).toEqual(states);
  expect(listed[0]).toMatchObject({ promise: 'firm', promisedAtSubmission: true });
  expect(listed[1].promise).toBe(promise);
});

describe.each(['auto', 'cuckoo'])('a batch that is resumed under %s', (policy) => {
  const create = () => createPolicy(policy);

  /** Its first job runs until 100 s, and its second is promised the ten seconds after that. */
  async function begun(onRefusal = 'best-effort', deadline = 115) {
    const { world, broker, at } = booted({ create });
    const batch = (second) => ({
      onRefusal,
      jobs: [
        { command, key: 'a', limitSeconds: 100, deadline: at(100) },
        { command, key: 'b', limitSeconds: 10, deadline: at(deadline), ...second },
      ],
    });
    await broker.putBatch('batch', batch());
    expect(await broker.job('2')).toMatchObject({ state: 'queued', promise: 'firm' });
    const resume = async (second) => {
      const restarted = world.boot({ create });
      await restarted.putBatch('batch', batch(second));
      return restarted;
    };
    return { at, resume };
  }

  test.each([
    ['the same deadline', 115, true],
    ['a later deadline', 118, false],
  ])('keeps the promise of a waiting job with %s', async (_, deadline, promisedAtSubmission) => {
    const { at, resume } = await begun();
    const broker = await resume({ deadline: at(deadline) });
    expect(await broker.job('2')).toMatchObject({
      deadline: at(deadline),
      promise: 'firm',
      promisedAtSubmission,
      atRisk: false,
    });
    const rival = await broker.quote({ limitSeconds: 10, deadline: at(112) });
    expect(rival.promise).toBeNull();
  });

  test('keeps an offer that was accepted', async () => {
    const { at, resume } = await begun('accept', 50);
    const job = await (await resume({ deadline: at(55) })).job('2');
    expect(job).toMatchObject({ promise: 'firm', atRisk: false, asked: { deadline: at(55) } });
    expect(job.deadline >= at(110)).toBe(true);
  });

  test.each([
    ['a limit that still fits', 12, 'firm'],
    ['a limit that no longer fits', 20, null],
  ])('answers a waiting job again if it now has %s', async (_, limitSeconds, promise) => {
    const { resume } = await begun();
    const job = await (await resume({ limitSeconds })).job('2');
    expect(job).toMatchObject({
      state: 'queued',
      limitSeconds,
      promise,
      promisedAtSubmission: false,
    });
  });
});

test('a resumed batch keeps the reservation of a job that a promised one waits for', async () => {
  const { world, broker, at } = booted({ create: () => createPolicy('auto') });
  const jobs = [
    { command, key: 'a', limitSeconds: 100, deadline: at(100) },
    { command, key: 'b', limitSeconds: 10 },
    { command, key: 'c', limitSeconds: 10, deadline: at(125), after: ['b'] },
  ];
  const reservations = () => ['2', '3'].map((id) => world.store.job(id).reservation);
  await broker.putBatch('batch', { jobs });
  const before = reservations();
  await broker.putBatch('batch', { jobs });
  expect(reservations()).toEqual(before);
  expect(before).not.toContain(null);
});

test('a promise made in a later round is marked so', async () => {
  const { world, broker, at } = booted({ create: cuckoo });
  await broker.submit({ command, limitSeconds: 10 });
  await broker.submit({ command, limitSeconds: 10, deadline: at(100), after: ['1'] });
  world.end(0);
  expect(await broker.job('2')).toMatchObject({ promise: 'firm', promisedAtSubmission: false });
});

test('every unfinished job has a forecast, which follows changes', async () => {
  const { world, broker, at } = booted({ grid: gridOf(2) });
  await broker.submit({ command, limitSeconds: 10, array: '1-3%1' });
  await broker.submit({ command, limitSeconds: 5, after: ['1'] });
  const times = async () =>
    (await broker.jobs()).map((job) => [job.expectedStartAt, job.expectedFinishAt]);
  expect(await times()).toEqual([
    [null, at(10)],
    [at(10), at(20)],
    [at(20), at(30)],
    [at(30), at(35)],
  ]);
  expect((await broker.job('1')).expectedFinishAt).toBe(at(30));
  world.end(0);
  expect(await times()).toEqual([
    [null, null],
    [null, at(10)],
    [at(10), at(20)],
    [at(20), at(25)],
  ]);
});

test('following changes forecasts nothing, and a deep queue is not forecast again at each change', async () => {
  let predictions = 0;
  const { world, broker } = booted({
    create: () => ({ ...optimist(), predictMs: () => (predictions++, 1000) }),
  });
  await broker.submit({ command, array: '1-2000' });
  predictions = 0;
  world.end(0);
  await broker.jobs({ changedAfter: 0 });
  expect(predictions).toBe(0);
  expect((await broker.submit({ command })).expectedStartAt).not.toBeNull();
  expect(predictions).toBeLessThan(10);
});

test('a firm promise that loses its reservation is at risk until the policy reserves again', async () => {
  const { world, broker, at } = booted({ create: cuckoo });
  await broker.submit({ command, limitSeconds: 10 });
  expect(await broker.submit({ command, limitSeconds: 10, deadline: at(100) })).toMatchObject({
    promise: 'firm',
    atRisk: false,
  });
  const grid = gridOf({ name: 'other', cpus: 1 });
  const idle = world.boot({ grid, create: () => ({ decide() {} }) });
  expect(await idle.job('2')).toMatchObject({
    atRisk: true,
    riskReason: 'it lost its reservation to a fault, an outage or a drain',
  });
  world.advance(1000);
  world.advance(1000);
  expect(world.warnings).toEqual([
    'the promise to job 2 is at risk: it lost its reservation to a fault, an outage or a drain',
  ]);
  expect(await world.boot({ grid, create: cuckoo }).job('2')).toMatchObject({
    promise: 'firm',
    atRisk: false,
  });
});

test('a likely promise is flagged, before its deadline, when the job ahead overruns', async () => {
  const { world, broker, at } = booted({ create: () => optimist() });
  await broker.submit({ command, limitSeconds: 100 });
  expect(await broker.submit({ command, limitSeconds: 20, deadline: at(80) })).toMatchObject({
    probability: 0.8,
    atRisk: false,
  });
  world.advance(40_000);
  expect(world.warnings).toEqual([]);
  world.advance(20_000);
  expect(world.warnings).toEqual([
    'the promise to job 2 is at risk: it is expected to finish 30s late',
  ]);
  expect((await broker.job('2')).atRisk).toBe(true);
});

test('a reservation that ends after the deadline does not vouch for a likely promise', async () => {
  const decide = (round) => {
    for (const job of round.arrivals) {
      round.reserve([{ job, pool: round.pools[0], startMs: round.nowMs + 1000 }]);
      round.promise(job, { kind: 'likely', probability: 0.9 });
    }
  };
  const { broker, at } = booted({ create: () => ({ decide }) });
  const job = await broker.submit({
    command,
    limitSeconds: 20,
    deadline: at(10),
    bestEffort: true,
  });
  expect(job.riskReason).toBe('it is expected to finish 10s late');
});

test('a budget covers every attempt, over retries and restarts', async () => {
  const { world, broker } = booted({ grid: ONE_PRICE });
  await broker.submit({ command, budget: 10 });
  world.end(0, failedAfter(7000));
  await broker.retry(['1']);
  const next = world.boot({ grid: ONE_PRICE });
  world.end(1, { how: 'limit', startedMs: 0, endedMs: 8000 });
  expect(world.launches.map(({ limitMs }) => limitMs)).toEqual([10_000, 3000]);
  expect((await next.job('1')).cost).toBe(10);
  await expect(next.retry(['1'])).rejects.toThrow('budget buys no time');
});

test("an array's new budget covers the tasks that are not retried", async () => {
  const { world, broker } = booted({ grid: ONE_PRICE });
  await broker.submit({ command, array: '1-2', budget: 20 });
  world.end(0, { ...failedAfter(8000), exitCode: 0 });
  world.end(1, failedAfter(5000));
  await broker.retry(['1'], { budget: 25 });
  expect(world.launches[2].limitMs).toBe(12_000);
  expect((await broker.job('1')).budget).toBe(25);
});
