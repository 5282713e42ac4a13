import { expect, test, vi } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { waitForEnd } from './wait-for-end.ts';

test('a cancelled job fails a wait, unless it was skipped', async ({ onTestFinished }) => {
  const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => (stderr.mockRestore(), void (process.exitCode = undefined)));
  const world = fakeWorld();
  const service = world.boot();
  await service.submit({ command: ['true'], array: '1-3' });
  await service.cancel(['1.2', '1.3']);
  world.store.updateJob('1.2', { skipped: 1 });
  await waitForEnd(service, '1.2');
  expect([process.exitCode, stderr.mock.calls]).toEqual([undefined, []]);
  await waitForEnd(service, '1.3');
  expect(process.exitCode).toBe(1);
});
