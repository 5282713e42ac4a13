import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { isFollower } from '../src/sites/series.ts';
import { Client } from '../dist/index.js';
import { expectRefusal, user } from './support/cli.ts';
import { firstLine, isAlive, lines, until } from './support/processes.ts';

test("a job runs with the submitter's arguments, directory and environment, less the token", async () => {
  const { serve, start, run, json, home, directory } = user();
  const { url } = await serve('--cpus', '1');
  const token = readFileSync(join(home, 'token'), 'utf8').trim();
  const script =
    'echo "$1|$PWD|$COLOUR|${GRIDLARK_TOKEN-unset}|$GRIDLARK_JOB_ID"; echo warning >&2; exit 7';
  const remote = {
    GRIDLARK_HOME: '/nonexistent',
    GRIDLARK_URL: url,
    GRIDLARK_TOKEN: token,
    COLOUR: 'red',
  };
  const submitted = await start(
    [
      'submit',
      '--wait',
      '--parsable',
      '--name',
      'a\x1b[2Jb',
      '--',
      'sh',
      '-c',
      script,
      'sh',
      '$(id); *',
    ],
    remote,
  ).done;

  expect(submitted).toMatchObject({ status: 1, stdout: '1\n' });
  expect(await run('logs', '1')).toEqual({
    status: 0,
    stdout: `$(id); *|${directory}|red|unset|1\n`,
    stderr: 'warning\n',
  });
  expect(await json('jobs')).toMatchObject([
    { id: '1', name: 'a\x1b[2Jb', state: 'failed', site: 'local', exitCode: 7, promise: null },
  ]);
  expect((await run('jobs')).stdout).toContain('a\\x1b[2Jb');
  for (const file of ['token', 'gridlark.db'])
    expect(statSync(join(home, file)).mode & 0o777).toBe(0o600);
  expectRefusal(await start(['jobs'], { ...remote, GRIDLARK_TOKEN: 'wrong' }).done, 'token', 1);
});

test('waiting jobs start by deadline, and explain why they wait', async () => {
  const { serve, submit, ok, write, path } = user();
  write(
    'grid.yaml',
    'sites: [{ name: lab, pools: [{ name: big, cpus: 2 }, { name: small, cpus: 1 }] }]',
  );
  await serve('--grid', 'grid.yaml');
  await submit(until('go'), '--cpus', '2');
  const relaxed = await submit('echo relaxed >> order', '--cpus', '2', '--deadline', '2h');
  await submit('echo urgent >> order', '--cpus', '2', '--deadline', '1h');

  const explanation = await ok('explain', relaxed, '--verbose');
  expect(explanation).toMatch(/of 2 in the queue.*the order is smallest first/);
  expect(explanation).toMatch(
    /lab\/big +not yet: .*\nlab\/small +never: the job needs 2 CPUs, and the pool has 1/,
  );
  expect(await ok('sites')).toMatch(/lab +local +up +\d+% +0s +0 +big +1 +2\/2/);
  write('go');
  await ok('wait', '--all');
  expect(lines(path('order'))).toEqual(['urgent', 'relaxed']);
  expect(await ok('explain', relaxed)).toContain('placed in lab/big');
});

test('an array, its dependant, a retry and a followed log', async () => {
  const { serve, submit, start, run, ok, json, write } = user();
  await serve('--cpus', '2');
  const array = await submit(
    'echo task $GRIDLARK_TASK; [ $GRIDLARK_TASK != 2 ] || [ -e mended ]',
    '--array',
    '1-3%2',
  );
  const last = await submit(`echo begun; ${until('go')}; echo ended`, '--after', array);
  expect((await run('wait', array, last)).status).toBe(1);
  expect(await json('show', array)).toMatchObject({
    state: 'failed',
    tasks: { completed: 2, failed: 1 },
  });
  expect(await json('show', last)).toMatchObject({
    state: 'cancelled',
    reason: expect.stringContaining('job 1'),
  });

  write('mended');
  expect(await ok('retry', array, last)).toContain('2 jobs again: 1.2, 2');
  const follower = start(['logs', last, '--follow']);
  await expect.poll(() => follower.output.stdout).toBe('begun\n');
  write('go');
  expect(await follower.done).toMatchObject({ status: 0, stdout: 'begun\nended\n' });
  expect(await ok('logs', array)).toBe('task 1\ntask 2\ntask 3\n');
});

test('a limit and a cancel each end the job and its children', async () => {
  const { serve, submit, run, ok, json, path } = user();
  await serve('--cpus', '2');
  const script = (file) => `(${until('never')}) & echo $! > ${file}; wait`;
  const limited = await submit(script('a'), '--time', '1s');
  const cancelled = await submit(script('b'));
  const children = [await firstLine(path('a')), await firstLine(path('b'))];
  await ok('cancel', cancelled);
  expect((await json('show', cancelled)).state).toBe('cancelled');
  expectRefusal(await run('wait', limited), 'timeout: stopped at its limit of 1s', 1);
  await expect.poll(() => children.some(isAlive)).toBe(false);
});

test('a killed broker finds its jobs again, and limits hold while it is down', async () => {
  const { serve, submit, run, json, write, path } = user();
  const broker = await serve('--cpus', '3');
  await submit(`echo $$ >> quick; ${until('down')}; exit 42`);
  await submit(`echo $$ >> slow; ${until('up')}`);
  await submit('echo $$ >> later', '--after', '2');

  await submit(`echo $$ >> limited; ${until('never')}`, '--time', '3s');
  const gone = [await firstLine(path('quick')), await firstLine(path('limited'))];

  await broker.kill();
  write('down');
  await expect.poll(() => gone.some(isAlive)).toBe(false);
  expectRefusal(await run('jobs'), 'no broker is running');

  await serve('--cpus', '3');
  write('up');
  await run('wait', '--all');
  expect((await json('jobs')).map(({ state, exitCode }) => [state, exitCode])).toEqual([
    ['failed', 42],
    ['completed', 0],
    ['completed', 0],
    ['timeout', 143],
  ]);
  expect(['quick', 'slow', 'later', 'limited'].map((name) => lines(path(name)).length)).toEqual([
    1, 1, 1, 1,
  ]);
});

test.for([
  { how: 'one by one', tasks: 30, work: 'sleep 0.0$((GRIDLARK_TASK % 5))' },
  { how: 'in series', tasks: 300, work: '[ $GRIDLARK_TASK != 150 ] || sleep 0.3' },
])(
  'killed again and again, the broker runs every job exactly once: $how',
  { tags: 'slow', timeout: 900_000 },
  async ({ how, tasks, work }) => {
    const { serve, ok, json, path, home, directory } = user();
    const KILLS = Number(process.env.GRIDLARK_KILLS ?? 10);
    const script = `echo $GRIDLARK_JOB_ID.$GRIDLARK_TASK >> ran; ${work}`;
    const acknowledged = [];
    let killsUnderLoad = 0;
    for (let kills = 0; kills < KILLS; kills++) {
      const { url, kill } = await serve('--cpus', '4');
      const client = new Client({ url, token: readFileSync(join(home, 'token'), 'utf8') });
      const ranBefore = lines(path('ran')).length;
      const { id } = await client.submit({
        command: ['sh', '-c', script],
        array: `1-${tasks}`,
        directory,
      });
      for (let task = 1; task <= tasks; task++) acknowledged.push(`${id}.${task}`);
      await expect
        .poll(() => lines(path('ran')).length, { interval: 5 })
        .toBeGreaterThanOrEqual(ranBefore + (((7 * kills) % 20) * tasks) / 30);
      await kill();
      if (lines(path('ran')).length < acknowledged.length) killsUnderLoad++;
    }
    await serve('--cpus', '4');
    await ok('wait', '--all');
    expect(killsUnderLoad).toBeGreaterThan(KILLS / 2);
    if (how === 'in series') {
      const database = new Database(join(home, 'gridlark.db'), { readonly: true });
      expect(database.prepare('SELECT tag FROM attempts').pluck().all().some(isFollower)).toBe(
        true,
      );
      database.close();
    }
    expect(lines(path('ran')).sort()).toEqual(acknowledged.sort());
    expect(new Set((await json('jobs')).map(({ state }) => state))).toEqual(new Set(['completed']));
  },
);

test(
  'a job that floods its output, forks and ignores TERM harms no other',
  { tags: 'slow' },
  async () => {
    const { serve, submit, ok, json, path } = user();
    await serve('--cpus', '2');
    const unruly = await submit(
      `trap '' TERM; for n in 1 2 3; do (${until('never')}) & echo $! >> children; done
     yes | head -c 200000000; echo > flooded; wait`,
    );
    await expect.poll(() => lines(path('children')).length).toBe(3);
    expect(await ok('logs', await submit('echo fine', '--wait'))).toBe('fine\n');
    await expect.poll(() => existsSync(path('flooded'))).toBe(true);
    await ok('cancel', unruly);
    expect((await json('show', unruly)).state).toBe('cancelled');
    await expect.poll(() => lines(path('children')).some(isAlive)).toBe(false);
  },
);

test('a followed log has the whole of every attempt', async () => {
  const { serve, submit, start, write } = user();
  await serve();
  const script = `echo begun; ${until('go')}; echo ended; false`;
  const follower = start(['logs', await submit(script, '--retries', '2'), '--follow']);
  await expect.poll(() => follower.output.stdout).toBe('begun\n');
  write('go');
  const { stdout, stderr } = await follower.done;
  expect(stdout).toBe('begun\nended\n'.repeat(3));
  expect(stderr.match(/attempt \d/g)).toEqual(['attempt 2', 'attempt 3']);
});

test('a followed log rides out a restart of the broker', async () => {
  const { serve, submit, start, write } = user();
  const broker = await serve();
  const follower = start(['logs', await submit(`echo one; ${until('go')}; echo two`), '--follow']);
  await expect.poll(() => follower.output.stdout).toBe('one\n');
  expect((await broker.kill('SIGTERM')).status).toBe(0);
  write('go');
  await serve();
  expect(await follower.done).toMatchObject({ status: 0, stdout: 'one\ntwo\n' });
});

test('bad input is refused in one line, and changes nothing', async () => {
  const { serve, run, json, write } = user();
  expectRefusal(await run('submit', '--', 'true'), 'start one with "gridlark serve"');
  expectRefusal(await run('serve', '--policy', 'eazy'), 'did you mean "easy"?');
  write('grid.yaml', 'sites:\n  - name: lab\n    pool: []');
  expectRefusal(
    await run('serve', '--grid', 'grid.yaml'),
    'grid.yaml: line 3: sites[0]: unknown key "pool"; did you mean "pools"?',
  );

  await serve('--cpus', '2');
  expectRefusal(await run('serve'), 'another broker is already running', 1);
  expectRefusal(
    await run('submit', '--cpus', '3', '--', 'true'),
    'the job needs 3 CPUs, and the pool has 2',
  );
  expectRefusal(await run('submit', '--time', 'soon', '--', 'true'), '"soon" is not a duration');
  expectRefusal(
    await run('submit', '--deadline', '2020-01-01T00:00', '--', 'true'),
    '--best-effort',
    3,
  );
  expectRefusal(await run('show', '5'), 'there is no job 5');
  expectRefusal(await run('cancel', 'five'), 'a job id looks like 12');
  expect(await json('jobs')).toEqual([]);
});

test("the library's client submits, waits and reads", async () => {
  const { serve, home } = user();
  const { url } = await serve();
  const client = new Client({ url, token: readFileSync(join(home, 'token'), 'utf8') });
  const { id } = await client.submit({ command: ['echo', 'hello'] });
  expect(await client.jobs({ id, state: 'completed', waitSeconds: 60 })).toMatchObject([
    { exitCode: 0 },
  ]);
  expect(new TextDecoder().decode(await client.log(id, { offset: 1 }))).toBe('ello\n');
  await expect(client.job('99')).rejects.toMatchObject({
    name: 'GridlarkError',
    code: 'not-found',
  });
});
