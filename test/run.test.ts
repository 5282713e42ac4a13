import { existsSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { firstLine, isAlive, lines, until } from './support/processes.ts';

const pipeline = (middle) => `jobs:
  - { name: last, run: echo last >> ran, after: [middle], deadline: 1h }
  - { name: first, run: echo first >> ran }
  - { name: middle, run: '${middle}', after: [first], array: 1-2%1 }
`;

test.each(['its own broker', "the user's broker"])(
  'on %s, a failure is named with its log, and --resume redoes only what is left',
  async (which) => {
    const { serve, run, ok, json, write, path } = user();
    if (which === "the user's broker") await serve();
    write(
      'jobs.yaml',
      pipeline(
        'echo m$GRIDLARK_TASK >> ran; [ $GRIDLARK_TASK = 1 ] || [ -e mended ] || { echo broken >&2; exit 9; }',
      ),
    );

    const { status, stdout } = await run('run', 'jobs.yaml');
    expect(status).toBe(1);
    expect(stdout).toContain('middle[2] failed: exit code 9');
    expect(stdout).toContain('Cancelled: last');
    expect(lines(path(/errors +(\S+)/.exec(stdout)[1]))).toEqual(['broken']);

    write('mended');
    expect(await ok('run', 'jobs.yaml', '--resume')).toMatch(
      /4 completed\.\nDeadlines met: 1 of 1/,
    );
    expect(lines(path('ran'))).toEqual(['first', 'm1', 'm2', 'm2', 'last']);
    expect(lines(path('gridlark-runs/jobs.yaml/jobs.csv'))).toHaveLength(5);
    if (which === "the user's broker") expect(await json('jobs')).toHaveLength(4);
  },
);

test(
  'an edited command is redone with its dependants; without --resume, everything is',
  { tags: 'slow' },
  async () => {
    const { ok, write, path } = user();
    write('jobs.yaml', pipeline('true'));
    await ok('run', 'jobs.yaml');
    write('jobs.yaml', pipeline('true edited'));
    await ok('run', 'jobs.yaml', '--resume');
    await ok('run', 'jobs.yaml');
    expect(lines(path('ran'))).toEqual(['first', 'last', 'last', 'first', 'last']);
  },
);

test.each(['SIGINT', 'SIGKILL'])('after %s, --resume finishes the file', async (signal) => {
  const { start, run, ok, write, path } = user();
  write(
    'jobs.txt',
    `echo a >> ran\r\necho $$ >> pids; ${until('go')}; echo b >> ran\r\necho c >> ran\r\n`,
  );
  const flags = ['jobs.txt', '--cpus', '1', '--out', 'out'];
  const running = start(['run', ...flags]);
  const pid = await firstLine(path('pids'));
  expectRefusal(await run('run', ...flags), 'already running', 1);
  const { status } = await running.kill(signal);
  // Ctrl-C stops the job. After a kill it runs on, and is picked up instead of being run again.
  expect([status, isAlive(pid)]).toEqual(signal === 'SIGINT' ? [1, false] : [null, true]);

  write('go');
  await ok('run', ...flags, '--resume');
  expect(lines(path('ran'))).toEqual(['a', 'b', 'c']);
  expect(lines(path('pids'))).toHaveLength(signal === 'SIGINT' ? 2 : 1);
});

test('a fresh run stops what a killed one left behind', { tags: 'slow' }, async () => {
  const { start, ok, write, path } = user();
  write('jobs.txt', `echo $$ > pid; ${until('never')}\ntouch stale`);
  const running = start(['run', 'jobs.txt', '--cpus', '1']);
  const pid = await firstLine(path('pid'));
  await running.kill();
  write('jobs.txt', 'true');
  await ok('run', 'jobs.txt', '--cpus', '1');
  expect([isAlive(pid), existsSync(path('stale'))]).toEqual([false, false]);
});

test(
  '--resume redoes a job that failed while nothing watched, and takes up edits to waiting ones',
  { tags: 'slow' },
  async () => {
    const { start, ok, write, path } = user();
    const file = (time) => `jobs:
  - { name: a, run: 'echo $$ >> pids; ${until('go')}; [ -e mended ]' }
  - { name: b, run: sleep 0.3, after: [a], time: ${time} }`;
    write('jobs.yaml', file('1ms'));
    const running = start(['run', 'jobs.yaml']);
    const pid = await firstLine(path('pids'));
    await running.kill();
    write('go');
    await expect.poll(() => isAlive(pid)).toBe(false);
    write('mended');
    write('jobs.yaml', file('1h'));
    expect(await ok('run', 'jobs.yaml', '--resume')).toContain('2 completed');
  },
);

test(
  "a fresh run is refused while the last one is still in the user's broker",
  { tags: 'slow' },
  async () => {
    const { serve, start, run, ok, write, path } = user();
    await serve();
    write('jobs.txt', `echo $$ >> pids; ${until('go')}`);
    const running = start(['run', 'jobs.txt']);
    await firstLine(path('pids'));
    await running.kill();
    expectRefusal(await run('run', 'jobs.txt'), 'go on with --resume', 1);
    write('go');
    await ok('run', 'jobs.txt', '--resume');
    expect(lines(path('pids'))).toHaveLength(1);
  },
);

test('a hopeless deadline still runs, and is reported late', async () => {
  const { ok, write } = user();
  write('jobs.yaml', 'jobs: [{ name: slow, run: "true", time: 1h, deadline: 2001-01-01T00:00Z }]');
  expect(await ok('run', 'jobs.yaml')).toContain('Late: slow');
});

test.each([
  [
    'jobs:\n  - { run: touch ran }\n  - { name: wide, run: ls, cpus: 64 }',
    'jobs.yaml: the job "wide" fits no pool',
  ],
  [
    'jobs:\n  - { run: touch ran, tiem: 1m }',
    'jobs.yaml: line 2: jobs[0]: unknown key "tiem"; did you mean "time"?',
  ],
  ['jobs:\n  - { name: a, run: touch ran, after: [a] }', 'jobs.yaml: dependency cycle: a -> a'],
])('%j is refused before anything runs or is written', async (text, message) => {
  const { run, write, directory } = user();
  write('jobs.yaml', text);
  expectRefusal(await run('run', 'jobs.yaml', '--cpus', '2'), message);
  expect(readdirSync(directory)).toEqual(['jobs.yaml']);
});
