/** No path queues a job that asks for a firm promise without one. */
import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { ON_REFUSAL } from '../../model/job.ts';

const command = ['true'];
const FAILED = { how: 'exited', exitCode: 1 };

function booted(create = () => createPolicy('auto')) {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const at = (seconds) => new Date(beganMs + seconds * 1000).toISOString();
  const firmBy = (seconds) => ({ command, firm: true, limitSeconds: 100, deadline: at(seconds) });
  return { world, at, firmBy, broker: world.boot({ grid: gridOf(1), create }) };
}

test('it needs a deadline and a limit, and is not best effort', async () => {
  const { broker, firmBy } = booted();
  for (const [change, message] of [
    [{ deadline: undefined }, 'which needs a deadline (--deadline)'],
    [{ limitSeconds: undefined }, 'which needs a limit (--time)'],
    [{ bestEffort: true }, 'choose one of bestEffort and firm'],
  ])
    await expect(broker.submit({ ...firmBy(200), ...change })).rejects.toThrow(message);
  expect(await broker.jobs()).toEqual([]);
});

test('what would be a likely promise is refused, and the offer that is taken is firm', async () => {
  const { world, broker, firmBy } = booted();
  for (let index = 0; index < 60; index++) {
    await broker.submit({ command, limitSeconds: 100 });
    world.advance(1000);
    world.end(index);
  }
  expect(await broker.quote({ ...firmBy(110), firm: false })).toMatchObject({ promise: 'likely' });
  await expect(broker.submit(firmBy(110))).rejects.toMatchObject({
    code: 'unmeetable',
    offers: [{ promise: 'firm' }],
  });
  expect(await broker.submit({ ...firmBy(110), acceptOffer: true })).toMatchObject({
    firm: true,
    promise: 'firm',
  });
});

test.for(ON_REFUSAL)(
  'in a batch under %s, it has a firm promise or is rejected',
  async (onRefusal) => {
    const { broker, firmBy } = booted();
    const jobs = [
      { key: 'a', ...firmBy(150) },
      { key: 'b', ...firmBy(150) },
      { key: 'c', command },
    ];
    await broker.putBatch('b', { onRefusal, jobs });
    expect(await broker.jobs()).toMatchObject([
      { state: 'running', promise: 'firm' },
      onRefusal === 'accept'
        ? { state: 'queued', promise: 'firm' }
        : { state: 'rejected', reason: expect.stringContaining('the deadline cannot be promised') },
      { state: 'queued' },
    ]);
  },
);

test.for(ON_REFUSAL)(
  'a policy that promises nothing runs no such job under %s',
  async (onRefusal) => {
    const { world, broker, firmBy } = booted(() => createPolicy('easy'));
    await broker.putBatch('b', { onRefusal, jobs: [{ key: 'a', ...firmBy(500) }] });
    expect(await broker.jobs()).toMatchObject([{ state: 'rejected' }]);
    expect(world.launches).toEqual([]);
  },
);

test('a job whose firm quote is not followed by a promise does not start, and the next one does', async () => {
  const quote = () => ({ promise: { kind: 'firm', probability: 1 } });
  const { world, broker, firmBy } = booted(() => ({ ...createPolicy('easy'), quote }));
  const jobs = [
    { key: 'a', ...firmBy(500) },
    { key: 'b', command, after: ['a'] },
    { key: 'c', command: ['next'] },
  ];
  await broker.putBatch('b', { jobs });
  expect((await broker.jobs()).map(({ state }) => state)).toEqual([
    'rejected',
    'cancelled',
    'running',
  ]);
  expect(world.launches).toMatchObject([{ command: ['next'] }]);
});

test('a waiting job that is resumed as firm is rejected if it cannot have the promise', async () => {
  const { broker, firmBy } = booted();
  await broker.submit({ command, limitSeconds: 100 });
  await broker.putBatch('b', { jobs: [{ key: 'a', ...firmBy(150), firm: false }] });
  await broker.putBatch('b', { jobs: [{ key: 'a', ...firmBy(150) }] });
  expect(await broker.job('2')).toMatchObject({ state: 'rejected' });
});

test('a retry is refused unless it is promised again, or no longer asks for that', async () => {
  const { world, broker, firmBy, at } = booted();
  await broker.submit(firmBy(150));
  world.advance(90_000);
  world.end(0, FAILED);
  await expect(broker.retry(['1'])).rejects.toMatchObject({
    code: 'unmeetable',
    offers: [{ promise: 'firm' }],
  });
  expect(await broker.job('1')).toMatchObject({ state: 'failed' });

  await broker.retry(['1'], { deadline: at(200) });
  expect(await broker.job('1')).toMatchObject({ state: 'running', promise: 'firm' });
  world.advance(90_000);
  world.end(1, FAILED);
  await broker.retry(['1'], { firm: false });
  expect(await broker.job('1')).toMatchObject({ state: 'running', firm: false });
});
