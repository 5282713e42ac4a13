import { expect, test } from 'vitest';
import { SITE_KINDS } from '../model/grid.ts';
import { kindOf, loadRemoteDrivers, usesBrokersAccount } from './kinds.ts';

const site = (kind, reach) => ({ name: 's', kind, pools: [], reach });

test('an unknown kind is an error, and gets no driver', async () => {
  expect(() => kindOf(site('slurn'))).toThrow(/unknown kind "slurn".*slurm/);
  await expect(loadRemoteDrivers([site('pbs')])).rejects.toThrow('unknown kind "pbs"');
});

test('each kind has a driver of its own', async () => {
  const drivers = await Promise.all(SITE_KINDS.map((kind) => kindOf({ kind }).loadDriver()));
  expect(new Set(drivers.filter(Boolean)).size).toBe(SITE_KINDS.length);
});

test.each([
  [undefined, undefined, true],
  ['slurm', undefined, true],
  ['slurm', { ssh: 'login' }, false],
  ['ssh', { ssh: 'box' }, false],
  ['peer', undefined, false],
])("kind %s with reach %j uses the broker's account: %s", (kind, reach, expected) => {
  expect(usesBrokersAccount(site(kind, reach))).toBe(expected);
});
