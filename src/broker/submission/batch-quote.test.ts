import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';

const job = (key, limitSeconds, more) => ({
  key,
  name: key,
  command: [key],
  limitSeconds,
  ...more,
});

const JOBS = [
  job('index', 100),
  job('side', 10),
  job('align', 200, { array: '5-8', after: ['index'] }),
  job('merge', 50, { after: ['align', 'side'] }),
];

function booted() {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const at = (seconds) => new Date(beganMs + seconds * 1000).toISOString();
  const grid = { sites: [{ ...gridOf(2).sites[0], price: 3600 }] };
  const end = (name, exitCode = 0) =>
    world.end(
      world.launches.findLastIndex((launch) => launch.name === name),
      { how: 'exited', exitCode },
    );
  return { world, at, end, broker: world.boot({ grid, create: () => createPolicy('auto') }) };
}

const secondsTo = (iso, world) => (Date.parse(iso) - world.nowMs) / 1000;

test('a batch gets one answer, with the chain that decides it, and nothing is stored', async () => {
  const { broker, at } = booted();
  expect(await broker.quoteBatch({ jobs: JOBS, deadline: at(600) })).toMatchObject({
    promise: 'firm',
    chance: 1,
    jobs: 7,
    cost: 960,
    basis: 'your limit',
    expectedFinishAt: at(550),
    chain: [
      { name: 'index', task: null, expectedStartAt: at(0), expectedFinishAt: at(100) },
      { name: 'align', task: expect.toBeOneOf([7, 8]), expectedFinishAt: at(500) },
      { name: 'merge', expectedFinishAt: at(550) },
    ],
  });
  expect(await broker.jobs()).toEqual([]);
});

test('a deadline that only the whole misses is refused, and the offer holds for every job', async () => {
  const { broker, at } = booted();
  const { refusal, offers } = await broker.quoteBatch({
    jobs: JOBS,
    deadline: at(520),
    firm: true,
  });
  expect(refusal).toContain('"merge"');
  expect(offers).toMatchObject([{ promise: 'firm', changes: { deadline: at(580) } }]);

  const jobs = JOBS.map((each) => ({ ...each, firm: true, ...offers[0].changes }));
  await broker.putBatch('b', { jobs });
  expect((await broker.jobs()).map(({ promise }) => promise)).toEqual(Array(7).fill('firm'));
});

test("a job's own earlier deadline stands, and no later one for the batch mends it", async () => {
  const { broker, at } = booted();
  const jobs = [job('a', 100), job('b', 100, { after: ['a'], deadline: at(150) })];
  expect(await broker.quoteBatch({ jobs, deadline: at(1000) })).toMatchObject({
    refusal: expect.stringContaining('"b"'),
    refusedName: 'b',
    offers: [],
  });
});

test('a batch that is to be resumed counts what is left, and each job once', async () => {
  const { world, broker, at, end } = booted();
  await broker.putBatch('b', { jobs: JOBS });
  const quote = () => broker.quoteBatch({ jobs: JOBS, batch: 'b', deadline: at(2000) });
  world.advance(5000);
  end('side');
  world.advance(55_000);
  const before = await broker.jobs();
  const during = await quote();
  expect(during).toMatchObject({ jobs: 6, promise: 'firm' });
  expect(during.chain.map(({ name }) => name)).toEqual(['index', 'align', 'merge']);
  expect(during.chain[0]).toMatchObject({ expectedStartAt: at(0), expectedFinishAt: at(100) });
  expect(secondsTo(during.expectedFinishAt, world)).toBeCloseTo(490, 0);
  expect(await broker.jobs()).toEqual(before);

  end('index', 1);
  const after = await quote();
  expect(after.jobs).toBe(6);
  expect(secondsTo(after.expectedFinishAt, world)).toBeCloseTo(550, 0);
});

test('a large batch is quoted on a copy of the engine, behind the jobs that are there', async () => {
  const { world, broker } = booted();
  await broker.submit({ command: ['first'], cpus: 2, limitSeconds: 1000 });
  const jobs = [job('sweep', 10, { array: '1-1200' }), job('sum', 10, { after: ['sweep'] })];
  const answer = await broker.quoteBatch({ jobs });
  expect(answer.chain.map(({ name }) => name)).toEqual(['sweep', 'sum']);
  expect(secondsTo(answer.expectedFinishAt, world) / 7010).toBeCloseTo(1, 1);
});
