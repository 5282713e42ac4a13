import { expect } from 'vitest';
import { user } from './cli.ts';
import { partner } from './partner.ts';

/** One of a quote's `waits`, as a cluster with a long history gives it. */
export const BUSY_QUEUE = {
  site: 'north',
  pool: 'batch',
  usualSeconds: 7812,
  boundSeconds: 68_400,
  jobsLearnt: 8412,
  guessing: false,
  sooner: [
    { changes: { limitSeconds: 5400 }, usualSeconds: 250 },
    { changes: { cpus: 1 }, usualSeconds: 20 },
  ],
};

/** A user whose broker has one CPU of its own, and the partner `far`, which shares its files. */
export async function brokerWithPartner() {
  const { reach } = await partner();
  const me = user();
  const sites = [
    { name: 'own', pools: [{ name: 'main', cpus: 1 }] },
    { name: 'far', kind: 'peer', reportEvery: '1s', ...reach },
  ];
  me.write('grid.yaml', JSON.stringify({ sites }));
  await me.serve('--grid', 'grid.yaml');
  await expect.poll(async () => (await me.json('sites'))[1].state).toBe('up');
  return me;
}
