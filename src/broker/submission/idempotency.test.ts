import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';

const command = ['true'];
const KEYED = { idempotencyKey: 'k' };

test('a key queues one job: at once, after its end, and after a restart', async () => {
  const world = fakeWorld();
  const service = world.boot();
  const request = { command, outputs: ['out'] };
  const both = await Promise.all([service.submit(request, KEYED), service.submit(request, KEYED)]);
  expect(both).toMatchObject([
    { id: '1', repeated: false },
    { id: '1', repeated: true },
  ]);
  world.end(0, { how: 'exited', exitCode: 3 });
  expect(await world.boot().submit(request, KEYED)).toMatchObject({ id: '1', state: 'failed' });
  expect(world.launches).toHaveLength(1);
});

test("a key is its sender's own, and stands for one command", async () => {
  const world = fakeWorld();
  const service = world.boot({ grid: { sites: [{ ...gridOf(1).sites[0], allow: ['ada'] }] } });
  const { token } = await world.broker.members.add({ name: 'ada' });
  const ada = world.broker.serviceFor(world.broker.members.identify(token));
  await service.submit({ command }, KEYED);
  expect((await ada.submit({ command }, KEYED)).id).toBe('2');
  await expect(service.submit({ command: ['false'] }, KEYED)).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('used for job 1'),
  });
});

test('a refusal uses no key, and a repeat names the offer that was taken', async () => {
  const world = fakeWorld();
  const service = world.boot({ create: () => createPolicy('auto') });
  const request = { command, limitSeconds: 60, deadline: new Date(world.nowMs + 1).toISOString() };
  await expect(service.submit(request, KEYED)).rejects.toMatchObject({ code: 'unmeetable' });
  const { deadline } = await service.submit({ ...request, acceptOffer: true }, KEYED);
  expect(await service.submit({ ...request, acceptOffer: true }, KEYED)).toMatchObject({
    id: '1',
    answer: { promise: 'firm', offers: [{ changes: { deadline } }] },
  });
});
