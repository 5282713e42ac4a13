import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { LocalSite } from './local-site.ts';

const SITES = [
  {
    name: 's',
    pools: [
      { name: 'a', cpus: 1, gpus: 1 },
      { name: 'b', cpus: 1, gpus: 2 },
    ],
  },
];

/** A site as one broker sees it. Opening another on the same directory is a restart. */
function open(directory = scratch(), keeperScript = resolve('dist/keeper.js')) {
  const reports = new Map();
  const site = new LocalSite(
    { spoolDirectory: join(directory, 'spool'), keeperScript, graceMs: 300, sites: SITES },
    { onEnd: (tag, report) => reports.set(tag, report) },
  );
  onTestFinished(() => site.close());
  const path = (name) => join(directory, name);
  const start = (tag, script, launch = {}) =>
    site.start({
      tag,
      site: 's',
      pool: 'a',
      command: ['sh', '-c', script],
      directory,
      environment: { PATH: process.env.PATH },
      gpuSlots: [],
      stdoutPath: path(`${tag}.out`),
      stderrPath: path(`${tag}.err`),
      ...launch,
    });
  const ended = async (tag) => {
    await expect.poll(() => reports.has(tag)).toBe(true);
    return reports.get(tag);
  };
  return { site, directory, path, start, ended };
}

test('a job gets its arguments, directory, environment and GPUs, and its own output files', async () => {
  const { start, ended, path, directory } = open();
  const script =
    'printf "%s|" "$@" "$PWD" "$GREETING" "$CUDA_VISIBLE_DEVICES"; echo oops >&2; exit 255';
  start('t', '', {
    command: ['sh', '-c', script, 'sh', '$(id) *', 'a\nb\u2028'],
    environment: { PATH: process.env.PATH, GREETING: "it's" },
    pool: 'b',
    gpuSlots: [0, 1],
  });
  expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 255 });
  expect(readFileSync(path('t.out'), 'utf8')).toBe(`$(id) *|a\nb\u2028|${directory}|it's|1,2|`);
  expect(lines(path('t.err'))).toEqual(['oops']);
});

test('a command that cannot start says why', async () => {
  const { start, ended, path } = open();
  start('missing', '', { command: ['no-such-program'] });
  start('nowhere', 'true', { directory: path('gone') });
  expect(await ended('missing')).toMatchObject({
    exitCode: 127,
    detail: 'command not found: no-such-program',
  });
  expect(await ended('nowhere')).toMatchObject({
    exitCode: 126,
    detail: expect.stringContaining('gone does not exist'),
  });
  expect(lines(path('missing.err'))).toEqual(['gridlark: command not found: no-such-program']);
});

test('a stop sends TERM, then KILL, to the whole group', async () => {
  const { site, start, ended, path } = open();
  start(
    't',
    `trap 'echo TERM > seen' TERM; sh -c 'trap "" TERM; echo $$ > child; ${until('never')}' & ${until('never')}`,
  );
  const child = await firstLine(path('child'));
  site.stop('t');
  expect(await ended('t')).toMatchObject({ how: 'stopped', exitCode: 137 });
  expect(lines(path('seen'))).toEqual(['TERM']);
  await expect.poll(() => isAlive(child)).toBe(false);
});

test('what a job leaves in the background ends with it, and its own result stands', async () => {
  const { start, ended, path } = open();
  start('t', `(${until('never')}) & echo $! > child`, { limitMs: 40 * 86_400_000 });
  expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
  await expect.poll(() => isAlive(lines(path('child'))[0])).toBe(false);
});

test('jobs outlive their broker, even in a deep directory, and the keeper leaves after them', async () => {
  const directory = join(scratch(), 'deep'.repeat(40));
  mkdirSync(directory);
  const first = open(directory);
  first.start('goes-on', `echo $PPID > keeper; ${until('go')}; exit 3`);
  first.start('limited', `echo $$ > limited; ${until('never')}`, { limitMs: 1500 });
  first.start('stopped', `echo $$ > stopped; ${until('never')}`);
  const [keeper, limited] = await Promise.all(
    ['keeper', 'limited', 'stopped'].map((name) => firstLine(first.path(name))),
  );
  first.site.close();
  await expect.poll(() => isAlive(limited)).toBe(false);

  const { site, ended, path } = open(directory);
  for (const tag of ['goes-on', 'limited', 'stopped']) site.recover({ tag }, Date.now());
  site.stop('stopped');
  expect(await ended('limited')).toMatchObject({ how: 'limit' });
  expect(await ended('stopped')).toMatchObject({ how: 'stopped' });
  writeFileSync(path('go'), '');
  expect(await ended('goes-on')).toMatchObject({ how: 'exited', exitCode: 3 });
  await expect.poll(() => isAlive(keeper)).toBe(false);

  const third = open(directory);
  third.site.recover({ tag: 'goes-on' }, Date.now());
  expect(await third.ended('goes-on')).toMatchObject({ exitCode: 3 });
});

test('an attempt that was written off can never start afterwards', async () => {
  const late = open();
  const { site, ended, path } = open(late.directory);
  site.recover({ tag: 't' }, Date.now());
  expect(await ended('t')).toEqual({ how: 'unstarted' });
  late.start('t', 'touch ran');
  late.start('marker', 'true');
  await late.ended('marker');
  expect([existsSync(path('ran')), existsSync(path('t.out'))]).toEqual([false, false]);
});

test('an attempt from before a reboot is lost, not assumed unstarted', async () => {
  const { site, ended } = open();
  site.recover({ tag: 't' }, 0);
  expect(await ended('t')).toMatchObject({ how: 'lost' });
});

test('if the keeper is killed its jobs are lost and ended, and the next job gets a new keeper', async () => {
  const { start, ended, path } = open();
  start('t', `echo $PPID $$ > pids; ${until('never')}`);
  const [keeper, job] = (await firstLine(path('pids'))).split(' ').map(Number);
  start('marker', 'true');
  await ended('marker');
  process.kill(keeper, 'SIGKILL');
  expect(await ended('t')).toMatchObject({ how: 'lost' });
  await expect.poll(() => isAlive(job)).toBe(false);
  start('next', 'true');
  expect(await ended('next')).toMatchObject({ exitCode: 0 });
});

test('a job whose keeper and broker both died is ended before it is reported lost', async () => {
  const first = open();
  first.start('t', `echo $PPID $$ > pids; ${until('never')}`);
  first.start('marker', 'true');
  const [keeper, job] = (await firstLine(first.path('pids'))).split(' ').map(Number);
  await first.ended('marker');
  first.site.close();
  process.kill(keeper, 'SIGKILL');
  const { site, ended } = open(first.directory);
  site.recover({ tag: 't' }, Date.now());
  await site.caughtUp();
  expect(await ended('t')).toMatchObject({ how: 'lost' });
  await expect.poll(() => isAlive(job)).toBe(false);
});

test('a keeper that cannot come up is reported, with where to look', async () => {
  const { start, ended } = open(scratch(), '/no/such/keeper.js');
  start('t', 'true');
  expect(await ended('t')).toMatchObject({
    how: 'lost',
    detail: expect.stringContaining('keeper.log'),
  });
});
