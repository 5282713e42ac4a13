import { describe, expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { jobFields } from './fields.ts';

const GIB = 2 ** 30;

function lab(grid = gridOf(8)) {
  const world = fakeWorld();
  const service = world.boot({ grid });
  const end = (index, seconds, report = {}) => {
    const startedMs = world.nowMs;
    world.advance(seconds * 1000);
    world.end(index, { how: 'exited', exitCode: 0, startedMs, endedMs: world.nowMs, ...report });
  };
  const show = async (id) =>
    jobFields(await service.job(id))
      .filter(([, value]) => value || value === 0)
      .map((field) => field.join(': '));
  /** Runs a job to its end, and returns what is then suggested. */
  async function run(request, seconds, report) {
    const { id } = await service.submit({ command: ['fit'], ...request });
    end(world.launches.length - 1, seconds, report);
    return (await service.job(id)).suggestion?.changes;
  }
  return { service, end, show, run };
}

test('usage is set against what was asked, and a tiny cost is left out', async () => {
  const { run, show } = lab({ sites: [{ ...gridOf(8).sites[0], price: 1e-5 }] });
  const usage = { cpuSeconds: 60, peakMemoryBytes: GIB };
  const options = { signal: { name: 'USR1', secondsBefore: 60 }, graceSeconds: 0, continues: 2 };
  const request = { cpus: 4, memoryBytes: 4 * GIB, limitSeconds: 600, env: { KEY: 'secret' } };
  await run({ ...request, ...options }, 60, { usage });
  const lines = await show('1');
  expect(lines).toEqual(
    expect.arrayContaining([
      'CPU time: 1m (25% of 4 CPUs for 1m)',
      'Peak memory: 1G (25% of the 4G asked for)',
      'Signal: USR1, 1m before the limit',
      'Grace: 0s',
      'Continues: up to 2 times after its limit',
      'Variables: KEY',
    ]),
  );
  expect(lines.join()).not.toMatch(/Cost|secret|Suggestion/);
});

test('an array is described as a whole', async () => {
  const { service, end, show } = lab();
  const request = { command: ['fit', '{}'], arguments: [...'abcde'], outputs: ['out{task}'] };
  await service.submit({ ...request, array: '1-5', budget: 10 });
  end(0, 10, { usage: { cpuSeconds: 5, peakMemoryBytes: 2 * GIB } });
  end(1, 30, { usage: { cpuSeconds: 15, peakMemoryBytes: GIB } });
  for (const [index, exitCode] of [1, 3, 3].entries()) end(2 + index, 1, { exitCode });
  expect((await service.job('1')).usage).toEqual({ cpuSeconds: 20, peakMemoryBytes: 2 * GIB });
  const lines = await show('1');
  expect(lines).toEqual(
    expect.arrayContaining([
      'Tasks: 2 completed, 3 failed',
      'Failures: 2 failed: exit code 3 (1.4, 1.5)',
      ': 1 failed: exit code 1 (1.3)',
      "Command: fit '{}'",
      "Outputs: 'out{task}'",
      'Places: site/p1 (5 tasks)',
      'Run times: 10s to 30s, median 20s',
      'CPU time: 20s (50% of the 40s that 2 tasks held)',
      'Budget: 10 for all tasks',
    ]),
  );
  expect(lines.join()).not.toContain('Exit code');
});

describe('a suggestion', () => {
  const hour = { limitSeconds: 3600 };

  test('needs three completed runs of the same command', async () => {
    const { run, show } = lab();
    await run({ ...hour, command: ['fit', 'other'] }, 100);
    await run(hour, 1, { exitCode: 1 });
    expect([await run(hour, 100), await run(hour, 140)]).toEqual([undefined, undefined]);
    expect(await run(hour, 120)).toEqual({ limitSeconds: 300 });
    expect(await show('5')).toContain('Suggestion: try --time 5m (3 like runs took up to 2m 20s)');
    expect(await run({ limitSeconds: 300 }, 120)).toBeUndefined();
  });

  test('is never a shorter limit after a timeout, but may be a longer one', async () => {
    const { run } = lab();
    for (let runs = 0; runs < 3; runs++) await run(hour, 100);
    expect(await run({ limitSeconds: 60 }, 60, { how: 'limit' })).toEqual({ limitSeconds: 240 });
    expect(await run(hour, 3600, { how: 'limit' })).toBeUndefined();
    expect(await run(hour, 100)).toBeUndefined();
  });

  test('is not below a run that went on longer and then failed', async () => {
    const { run } = lab();
    for (let runs = 0; runs < 3; runs++) await run(hour, 100);
    expect(await run(hour, 1000, { exitCode: 1 })).toBeUndefined();
  });

  test('covers memory and CPUs where they were measured', async () => {
    const { run } = lab();
    const request = { limitSeconds: 600, cpus: 8, memoryBytes: 16 * GIB };
    const measured = () => run(request, 200, { usage: { cpuSeconds: 202, peakMemoryBytes: GIB } });
    await run(request, 200);
    await measured();
    expect(await measured()).toBeUndefined();
    expect(await measured()).toEqual({ cpus: 1, memoryBytes: 2 * GIB });
  });

  test('for an array waits for its last task', async () => {
    const { service, end } = lab();
    await service.submit({ command: ['fit'], array: '1-4', ...hour });
    for (const index of [0, 1, 2]) end(index, 10);
    expect((await service.job('1')).suggestion).toBeNull();
    end(3, 300);
    expect((await service.job('1')).suggestion.changes).toEqual({ limitSeconds: 600 });
  });
});
