import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';

const TOO_SOON = ['--time', '2h', '--deadline', '1h'];
const hasScript = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes(
  'util-linux',
);

test('a script is given the offers, and queues nothing unless it says what to do', async () => {
  const { serve, run, ok, json } = user();
  await serve('--cpus', '1', '--policy', 'cuckoo');
  expect(await ok('quote', '--time', '1m', '--deadline', '1h')).toMatch(
    /Promise +firm\nExpected start/,
  );
  const quoted = await run('quote', ...TOO_SOON, '--json');
  expect([quoted.status, JSON.parse(quoted.stdout).offers.length]).toEqual([3, 1]);
  expect(await run('submit', '--parsable', ...TOO_SOON, '--', 'true')).toEqual({
    status: 3,
    stdout: '',
    stderr: expect.stringMatching(/offer 1: a deadline of .*firm\n.*--accept-offer/),
  });
  expect(await json('jobs')).toEqual([]);

  expect(await ok('submit', '--parsable', '--accept-offer', ...TOO_SOON, '--', 'true')).toBe('1\n');
  expect(await ok('show', '1')).toMatch(/Deadline asked.*\nPromise +firm/);
});

test(
  'a drained site is not said to be broken, and a quote there still has an answer',
  { tags: 'slow' },
  async () => {
    const { serve, run, ok } = user();
    await serve('--cpus', '1');
    await ok('drain', 'local');
    expect(await ok('quote')).toMatch(/^Expected start +unknown.*drained/);
    expect((await run('quote', '--deadline', '1h')).stdout).toContain('down or drained');
    await ok('submit', '--', 'true');
    expect(await ok('explain', '1')).toContain('down or drained');
  },
);

test.runIf(hasScript)(
  'a terminal is not offered best effort for a firm job',
  { tags: 'slow' },
  async () => {
    const { serve, startInTerminal, json } = user();
    await serve('--cpus', '1');
    const terminal = startInTerminal(['submit', '--firm', ...TOO_SOON, '--', 'true']);
    for (const [asked, line] of ['b\n', '1\n'].entries()) {
      await expect.poll(() => terminal.output.stdout.split('not submit?').length).toBe(asked + 2);
      terminal.type(line);
    }
    expect((await terminal.done).stdout).not.toContain('best effort');
    expect(await json('jobs')).toMatchObject([{ firm: true, promise: 'firm' }]);
  },
);

test.runIf(hasScript)(
  'a terminal is asked, until its answer makes sense',
  { tags: 'slow' },
  async () => {
    const { serve, startInTerminal, json } = user();
    await serve('--cpus', '1', '--policy', 'cuckoo');
    async function answer(...lines) {
      const terminal = startInTerminal(['submit', ...TOO_SOON, '--', 'true']);
      for (const [asked, line] of lines.entries()) {
        await expect.poll(() => terminal.output.stdout.split('not submit?').length).toBe(asked + 2);
        terminal.type(line);
      }
      return (await terminal.done).status;
    }
    expect([await answer('\n'), await answer('\x04')]).toEqual([3, 3]);
    expect([await answer('7\n', '1\n'), await answer('b\n')]).toEqual([0, 0]);
    expect((await json('jobs')).map(({ promise }) => promise)).toEqual(['firm', null]);
  },
);

test(
  'a deadline that is taken with no promise says that a limit would help',
  { tags: 'slow' },
  async () => {
    const { serve, run, write } = user();
    write(
      'shy.mjs',
      "export default { name: 'shy', description: '', create: () => ({ decide() {}, quote: () => ({}) }) };",
    );
    await serve('--cpus', '1', '--policy', './shy.mjs');
    expect(await run('submit', '--deadline', '1h', '--', 'true')).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/not promised.*--time/),
    });
  },
);

test('run reports promises, and withdraws or amends a refused job on request', async () => {
  const { run, ok, write, path } = user();
  write(
    'jobs.yaml',
    `jobs:
      - { name: easy, run: 'true', time: 1m, deadline: 1h }
      - { name: hard, run: ':', time: 2h, deadline: 1h }`,
  );
  const flags = ['jobs.yaml', '--policy', 'cuckoo', '--out', 'out', '--on-refusal'];
  const column = (index) =>
    readFileSync(path('out/jobs.csv'), 'utf8')
      .trim()
      .split('\n')
      .slice(1)
      .map((row) => row.split(',')[index]);
  expect(await ok('run', ...flags, 'accept')).toContain(
    'Firm promises kept: 1 of 1 (100.0%).\nTook a counter-offer: hard.',
  );
  expect(column(10)).toEqual(['firm', '']);
  expect(new Set(column(9)).size).toBe(1);
  expect((await run('run', ...flags, 'withdraw')).status).toBe(1);
  expect(column(1)).toEqual(['completed', 'rejected']);
});

test('simulate and compare take --on-refusal', async () => {
  const { ok, write } = user();
  write('log.csv', 'runtime,deadline\n10,15\n10,15\n');
  const flags = ['log.csv', '--cpus', '1', '--on-refusal', 'withdraw'];
  expect(await ok('simulate', ...flags, '--policy', 'cuckoo')).toMatch(/Withdrawn +1/);
  expect(await ok('compare', ...flags, '--policies', 'cuckoo', '--json')).toContain(
    '"withdrawn": 1',
  );
});
