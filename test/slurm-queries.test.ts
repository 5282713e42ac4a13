/** How often the built broker asks a real Slurm, with the default settings. A rate takes a minute to see. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { busiestMinute, countingWrappers } from './support/slurm-calls.js';
import { slurmLab } from './support/slurm.ts';

function userWith(keys) {
  const me = user();
  const calls = countingWrappers(me.path('bin'));
  const site = { name: 'c', kind: 'slurm', ...keys, env: { ...keys.env, PATH: calls.PATH } };
  me.write('grid.json', JSON.stringify({ sites: [site] }));
  return { ...me, ...calls };
}

test.for([
  [{ flags: ['--clusters=b'] }, '--clusters=b would send jobs to another cluster'],
  [{ flags: ['-M', 'b'] }, '-M would send jobs to another cluster'],
  [{ env: { SBATCH_CLUSTERS: 'b' } }, 'SBATCH_CLUSTERS: this would send jobs to another cluster'],
  [{ flags: ['-AMath', '--test-only'] }, '--test-only would not submit'],
  [{ queriesPerMinute: 2 }, 'must be at least 3'],
])('a grid file with %j is refused', async ([keys, message]) => {
  expectRefusal(await userWith(keys).run('serve', '--grid', 'grid.json'), message);
});

describeWith(['slurm', 'accounting'], 'a cluster with accounting', () => {
  let lab;
  beforeAll(async () => (lab = await slurmLab(1, { accounting: true })), 120_000);
  afterAll(() => lab?.close());

  test('gets 15 queries a minute with short jobs, 3 with none, and fewer on request', async () => {
    const { env } = lab.clusters[0];
    const [idle, busy, bounded] = [{}, {}, { queriesPerMinute: 6 }].map((keys) =>
      userWith({ env, ...keys }),
    );
    await Promise.all([idle, busy, bounded].map(({ serve }) => serve('--grid', 'grid.json')));
    // Every tenth is killed, and only Slurm can say whether that was for want of memory.
    const script = 'sleep 1; case $GRIDLARK_TASK in *0) kill -9 $$; esac';
    for (const me of [busy, bounded]) await me.submit(script, '--array', '1-2000%4');
    const afterStart = ({ queries }) => queries().filter((ms) => ms > queries()[0] + 10_000);
    await expect.poll(() => afterStart(idle).length, { timeout: 90_000 }).toBeGreaterThan(1);

    expect(busiestMinute(busy.queries())).toBeLessThanOrEqual(15);
    expect(busiestMinute(bounded.queries())).toBeLessThanOrEqual(6);
    expect(busiestMinute(afterStart(idle))).toBeLessThanOrEqual(3);
    const { completed, failed } = (await busy.json('show', '1')).tasks;
    expect([completed > 15, failed > 0]).toEqual([true, true]);
    for (const me of [idle, busy, bounded]) expect((await me.json('sites'))[0].state).toBe('up');
  });
});
