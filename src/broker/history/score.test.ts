import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';

const command = ['true'];
const FAILED = { how: 'exited', exitCode: 1 };

/** Runs jobs as `easy` does. A job's name is the odds that are stated for it, and 0.9 or more is promised. */
function stating() {
  const easy = createPolicy('easy');
  return {
    ...easy,
    decide(round) {
      for (const job of round.arrivals.filter(({ deadlineMs }) => deadlineMs < Infinity)) {
        const probability = Number(job.name);
        if (probability >= 0.9) round.promise(job, { kind: 'likely', probability });
        else job.chance = probability;
      }
      easy.decide(round);
    },
  };
}

function booted(options = {}) {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const at = (seconds) => new Date(beganMs + seconds * 1000).toISOString();
  const boot = () => world.boot({ grid: gridOf(8), create: stating, ...options });
  const broker = boot();
  const submit = (odds, seconds, more) =>
    broker.submit({ command, name: String(odds), deadline: at(seconds), ...more });
  return { world, at, boot, broker, submit };
}

test('a promise is kept, broken, open or void, and the odds are set against the outcomes', async () => {
  const { world, broker, boot, submit, at } = booted();
  for (const [odds, seconds] of [
    [0.96, 10],
    [0.98, 10],
    [0.96, 10],
    [0.96, 12],
    [0.96, 99],
    [0.6, 10],
  ])
    await submit(odds, seconds);
  await broker.submit({ command });
  world.end(0);
  world.end(2, FAILED);
  world.advance(15_000);
  world.end(1);

  const score = await broker.promises();
  const counts = { made: 5, kept: 1, broken: 2, open: 1, void: 1 };
  expect(score).toMatchObject({ ...counts, likely: counts, firm: { made: 0 } });
  expect(score.calibration).toEqual([
    { from: 0.5, to: 0.8, jobs: 1, met: 0, meanChance: 0.6, shareMet: 0 },
    {
      from: 0.95,
      to: 0.99,
      jobs: 3,
      met: 1,
      meanChance: expect.closeTo(0.9667, 3),
      shareMet: 1 / 3,
    },
  ]);
  expect(score.latestBroken).toMatchObject([
    { id: '4', state: 'running', deadline: at(12), lateSeconds: 3 },
    { id: '2', state: 'completed', promise: 'likely', probability: 0.98, lateSeconds: 5 },
  ]);
  expect((await broker.jobs()).map(({ chance }) => chance).slice(4)).toEqual([0.96, 0.6, null]);
  expect(await boot().promises()).toEqual(score);
});

test('firm promises are counted apart, and have a bin of their own', async () => {
  const { world, broker, submit } = booted({ create: () => createPolicy('auto') });
  expect(await submit('a', 100, { limitSeconds: 10 })).toMatchObject({
    chance: 1,
    answer: { chance: 1 },
  });
  world.end(0);
  expect(await broker.promises()).toMatchObject({
    firm: { made: 1, kept: 1 },
    calibration: [{ from: 1, to: 1, jobs: 1, met: 1 }],
  });
});

test('a broken promise stays broken through a cancel and a retry', async () => {
  const { world, broker, submit, at } = booted();
  await submit(0.95, 10);
  world.advance(12_000);
  await broker.cancel(['1']);
  world.end(0, { how: 'stopped' });
  await broker.retry(['1'], { deadline: at(100) });
  world.end(1);
  expect(await broker.promises()).toMatchObject({
    made: 2,
    kept: 1,
    broken: 1,
    latestBroken: [{ id: '1', deadline: at(10), lateSeconds: 2, state: 'completed' }],
  });
});

test.for([
  [5, { broken: 0, void: 1 }],
  [15, { broken: 1, void: 0 }],
])(
  'a batch that is resumed after %d seconds with a later deadline keeps its record',
  async ([seconds, counts]) => {
    const { world, broker, at } = booted({ grid: gridOf(1) });
    await broker.submit({ command });
    const put = (deadline) =>
      broker.putBatch('b', { jobs: [{ key: 'k', name: '0.95', command, deadline }] });
    await put(at(10));
    world.advance(seconds * 1000);
    await put(at(100));
    await put(at(100));
    expect(await broker.promises()).toMatchObject({ made: 2, open: 1, ...counts });
  },
);

test("a member's score has only their own jobs", async () => {
  const grid = { sites: [{ ...gridOf(8).sites[0], allow: ['ada', 'eve'] }] };
  const { world, at } = booted({ grid });
  const { members } = world.broker;
  const join = async (name) =>
    world.broker.serviceFor(members.identify((await members.add({ name })).token));
  const [ada, eve] = [await join('ada'), await join('eve')];
  await ada.submit({ command, name: '0.95', deadline: at(1) });
  world.advance(2000);
  expect(await ada.promises()).toMatchObject({ broken: 1 });
  expect(await eve.promises()).toMatchObject({ made: 0, calibration: [], latestBroken: [] });
  expect(await world.broker.serviceFor(world.broker.owner).promises()).toMatchObject({ broken: 1 });
});

test('a long history is counted in slices, with other requests answered between them', async () => {
  const { world, broker, submit } = booted();
  await submit(0.95, 10, { array: '1-2500' });
  world.advance(11_000);
  const order = [];
  const counting = broker.promises().then((score) => (order.push('score'), score));
  await broker.job('1.1').then(() => order.push('job'));
  expect(await counting).toMatchObject({ broken: 2500, latestBroken: { length: 10 } });
  expect(order).toEqual(['job', 'score']);
});

test('a job, an array, a list and an explanation say how late the jobs ended', async () => {
  const { world, broker, submit } = booted();
  await submit(0.95, 10, { array: '1-3' });
  world.end(0);
  world.advance(12_000);
  world.end(1);
  world.advance(3000);
  expect(await broker.job('1')).toMatchObject({ lateTasks: 1, lateSeconds: 2 });
  world.end(2);
  expect((await broker.jobs()).map(({ lateSeconds }) => lateSeconds)).toEqual([null, 2, 5]);
  expect((await broker.jobs({ late: true })).map(({ id }) => id)).toEqual(['1.2', '1.3']);
  expect(await broker.job('1')).toMatchObject({ lateTasks: 2, lateSeconds: 5 });
  expect(broker.explain('1')).toMatchObject({ id: '1.2', lateSeconds: 2 });
});

test('the dashboard counts the late tasks of an array that is too large to sum up', async () => {
  const { world, broker, submit } = booted();
  await submit(0.95, 10, { array: '1-1500' });
  world.advance(12_000);
  world.end(3);
  expect(await world.broker.dashboard.job(broker, '1')).toMatchObject({
    sample: expect.any(String),
    lateTasks: 1,
    lateSeconds: 2,
  });
});
