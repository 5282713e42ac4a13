import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { SERIES_MS } from '../series.ts';
import { SeriesRun } from './series-run.ts';
import { Spawner } from './spawner.ts';

const BLOCKS = `echo $PPID $$ > pids; ${until('go')}`;
const { setTimeout: realTimeout } = globalThis;

/** Real processes, in a series whose time is up only when the test says so. */
function open(perl) {
  const timers = vi.spyOn(globalThis, 'setInterval').mockImplementation(() => undefined);
  onTestFinished(() => timers.mockRestore());
  const spawner = new Spawner(perl);
  const directory = scratch();
  const path = (name) => join(directory, name);
  function run(...jobs) {
    const commands = jobs.map((job, place) => ({
      command: ['/bin/sh', '-c', job.script ?? job],
      directory,
      environment: place === 0 ? { PATH: process.env.PATH } : {},
      graceMs: 200,
      stdoutPath: path(`${place}.out`),
      stderrPath: path(`${place}.err`),
      ...(typeof job === 'object' && job),
    }));
    const heard = { groups: [], news: [] };
    timers.mockClear();
    const series = new SeriesRun(commands, spawner, {
      onGroup: (id) => heard.groups.push(id),
      onStatus: (status) => heard.news.push(status.map((end) => end && (end.exitCode ?? end.how))),
    });
    const [timeIsUp] = timers.mock.calls.find(([, ms]) => ms === SERIES_MS) ?? [];
    return { series, timeIsUp, ...heard };
  }
  const pids = async () => (await firstLine(path('pids'))).split(' ').map(Number);
  return { run, path, pids };
}

test('commands run in order, each with its own logs and result, and the news comes once', async () => {
  const { run, path } = open();
  const say = (code) => `echo ${code} >> order; echo out ${code}; exit ${code}`;
  const { series, news } = run(say(0), say(3), { command: ['no-such-program'] }, say(1));
  await series.ended;
  expect(news).toEqual([[0, 3, 127, 1]]);
  expect(lines(path('order'))).toEqual(['0', '3', '1']);
  expect([0, 1, 3].map((place) => lines(path(`${place}.out`))[0])).toEqual([
    'out 0',
    'out 3',
    'out 1',
  ]);
  const times = series.status.flatMap(({ startedMs, endedMs }) => [startedMs, endedMs]);
  expect(times).toEqual(times.toSorted());
});

test("a follower adds to its leader's variables, and leaves none to the next series", async () => {
  const { run, path } = open();
  const script = 'echo "$PPID $SHARED $OWN"';
  const leader = { script, environment: { SHARED: 'a', OWN: '0' } };
  await run(leader, { script, environment: { OWN: '1' } }).series.ended;
  const [launcher] = lines(path('0.out'))[0].split(' ');
  expect(lines(path('1.out'))).toEqual([`${launcher} a 1`]);
  await run({ script, environment: { OWN: '0' } }).series.ended;
  expect(lines(path('0.out'))).toEqual([`${launcher}  0`]);
});

test('when the time is up, a slow command runs on alone and the rest never begin', async () => {
  const { run, path, pids } = open();
  const { series, timeIsUp, news, groups } = run('true', BLOCKS, 'echo > late');
  const [, slow] = await pids();
  timeIsUp();
  await expect.poll(() => news).toEqual([[0, null, 'unstarted']]);
  expect(groups.at(-1)).toBe(slow);
  writeFileSync(path('go'), '');
  await series.ended;
  expect(news.at(-1)).toEqual([0, 0, 'unstarted']);
  expect(existsSync(path('late'))).toBe(false);
});

test('whenever the time is up, a command has run if and only if it is said to have', async () => {
  const { run, path } = open();
  for (let delayMs = 0; delayMs < 40; delayMs++) {
    const jobs = Array.from({ length: 30 }, (_, place) => `echo ${place} >> ran-${delayMs}`);
    const { series, timeIsUp, news } = run(...jobs);
    realTimeout(timeIsUp, delayMs);
    await series.ended;
    for (const status of news) {
      const begun = status.flatMap((end, place) => (end === 'unstarted' ? [] : String(place)));
      expect(lines(path(`ran-${delayMs}`))).toEqual(begun);
    }
  }
});

test.for([
  ['leaves a process behind', { script: `(${until('go')}) &` }, 0],
  ['is killed', { script: 'kill -9 $$' }, 137],
  ['reaches its limit', { script: BLOCKS, limitMs: 50 }, 143],
  ['has no directory', { script: 'true', directory: '/no/such/directory' }, 'unstarted'],
  ['cannot be spelt', { command: ['a\0b'] }, 'unstarted'],
])('nothing follows a command that %s', async ([, odd, end]) => {
  const { run, path } = open();
  const { series, news } = run('true', odd, 'echo > late');
  await series.ended;
  expect(news).toEqual([[0, end, 'unstarted']]);
  expect(existsSync(path('late'))).toBe(false);
});

test('a follower that is stopped before its turn never begins, and harms no other', async () => {
  const { run, path, pids } = open();
  const { series, news } = run(BLOCKS, 'echo > late');
  await pids();
  series.stop(1, { how: 'stopped' });
  writeFileSync(path('go'), '');
  await series.ended;
  expect(news).toEqual([[0, 'unstarted']]);
});

test('one that is stopped before the launcher can hear of it is ended as it begins', async () => {
  const { series } = open().run('true', BLOCKS);
  series.stop(1, { how: 'stopped' });
  await series.ended;
  expect(series.status[1].how).toMatch(/^(stopped|unstarted)$/);
});

test('a stop that comes after their ends leaves commands their own results', async () => {
  const { run, path } = open();
  const { series, news } = run('true', 'exit 3', 'echo > last; kill -STOP $$');
  // This blocks, so the series hears nothing meanwhile.
  spawnSync('sh', ['-c', until('last')], { cwd: path('') });
  series.stopAll({ how: 'stopped' });
  await series.ended;
  expect(news).toEqual([[0, 3, 143]]);
  expect(series.status.map(({ how }) => how)).toEqual(['exited', 'exited', 'stopped']);
});

test('a killed launcher loses only the command that was running', async () => {
  const { run, pids } = open();
  const { series, news } = run('true', BLOCKS, 'true');
  const [launcher, job] = await pids();
  process.kill(launcher, 'SIGKILL');
  await series.ended;
  expect(news).toEqual([[0, 'lost', 'unstarted']]);
  expect(isAlive(job)).toBe(false);
});

test('without Perl the leader runs alone', async () => {
  const { series, news } = open('/no/such/perl').run('true', 'true');
  await series.ended;
  expect(news).toEqual([[0, 'unstarted']]);
});
