import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { openSite } from '../../../test/support/site-harness.ts';
import { tagAt } from '../series.ts';
import { LocalSite } from './local-site.ts';

const SITES = [
  {
    name: 's',
    pools: [
      { name: 'a', cpus: 1, gpus: 1 },
      { name: 'b', cpus: 1, gpus: 2 },
    ],
  },
  {
    name: 'prepared',
    pools: [{ name: 'a', cpus: 1 }],
    reach: { env: { WHO: 'a b' }, setup: 'export SAID="$WHO $#"; set -- x\n$LOAD' },
  },
];

/** A job's parent is a launcher, whose parent is the keeper. */
const KEEPER = '$(ps -o ppid= -p $PPID)';

function open(directory = scratch(), more = {}) {
  const keeperScript = resolve('dist/keeper.js');
  const spoolDirectory = join(directory, 'spool');
  const create = ({ graceMs }, listener) =>
    new LocalSite({ spoolDirectory, keeperScript, graceMs, sites: SITES, ...more }, listener);
  return openSite(create, directory);
}

test("pools take the machine's GPUs in order", async () => {
  const { start, ended, path } = open();
  start('t', 'echo $CUDA_VISIBLE_DEVICES', { pool: 'b', gpuSlots: [0, 1] });
  await ended('t');
  expect(lines(path('t.out'))).toEqual(['1,2']);
});

test("setup cannot touch the job's arguments, and its failure is named", async () => {
  const { start, ended, read } = open();
  const job = { site: 'prepared', pool: 'a', command: ['sh', '-c', 'echo "$SAID $0"', '$(id)'] };
  start('good', '', job);
  start('bad', '', { ...job, environment: { PATH: process.env.PATH, LOAD: 'no-such-module' } });
  await ended('good');
  expect(read('good.out')).toBe('a b 0 $(id)\n');
  expect(await ended('bad')).toMatchObject({ exitCode: 127 });
  expect(read('bad.err')).toMatch(/^the site's setup: .*no-such-module: command not found\n$/);
});

test("a limit on files that is set in setup ends a job's flood of output", async () => {
  const { start, ended, read } = open();
  const environment = { PATH: process.env.PATH, LOAD: 'ulimit -c 0 -f 64' };
  start('t', '', { site: 'prepared', pool: 'a', command: ['yes'], environment });
  expect(await ended('t')).toMatchObject({ how: 'exited', detail: 'killed by SIGXFSZ' });
  expect(read('t.out')).toHaveLength(64 * 1024);
});

test('a later broker finds the keeper, even in a deep directory, and it leaves after its jobs', async () => {
  const directory = join(scratch(), 'deep'.repeat(40));
  mkdirSync(directory);
  const first = open(directory);
  first.start('t', `echo ${KEEPER} > keeper; ${until('never')}`);
  const keeper = await firstLine(first.path('keeper'));
  first.site.close();

  const { site, ended } = open(directory);
  site.recover({ tag: 't' }, Date.now());
  site.stop('t');
  expect(await ended('t')).toMatchObject({ how: 'stopped' });
  await expect.poll(() => isAlive(keeper)).toBe(false);
});

test('an attempt from before a reboot is lost, not assumed unstarted', async () => {
  const { site, ended } = open();
  site.recover({ tag: 't' }, 0);
  expect(await ended('t')).toMatchObject({ how: 'lost' });
});

test('if the keeper is killed its jobs are lost and ended, and the next job gets a new keeper', async () => {
  const { start, ended, path } = open();
  start('t', `echo ${KEEPER} $$ > pids; ${until('never')}`);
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
  first.start('t', `echo ${KEEPER} $$ > pids; ${until('never')}`);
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

test('a keeper that is shutting down starts nothing more', async () => {
  const { start, ended, path } = open(scratch(), { graceMs: 60_000 });
  start('t', `trap 'echo told > told' TERM; echo ${KEEPER} > keeper; ${until('go')}`);
  process.kill(Number(await firstLine(path('keeper'))), 'SIGTERM');
  await firstLine(path('told'));
  start('late', 'true');
  writeFileSync(path('go'), '');
  expect(await ended('t')).toMatchObject({ how: 'lost' });
  expect(await ended('late')).toMatchObject({ how: 'unstarted' });
});

test('a job whose launcher is killed is lost and ended, and no other is touched', async () => {
  const { start, ended, path } = open();
  start('t', `echo $PPID $$ > pids; ${until('never')}`);
  start('other', until('go'));
  const [launcher, job] = (await firstLine(path('pids'))).split(' ').map(Number);
  process.kill(launcher, 'SIGKILL');
  expect(await ended('t')).toMatchObject({ how: 'lost' });
  expect(isAlive(job)).toBe(false);
  writeFileSync(path('go'), '');
  expect(await ended('other')).toMatchObject({ how: 'exited', exitCode: 0 });
});

test('a job that is stopped as it starts is ended', async () => {
  const { site, start, ended } = open();
  start('t', until('never'));
  site.stop('t');
  expect(await ended('t')).toMatchObject({ how: 'stopped', detail: 'killed by SIGTERM' });
});

test('a keeper that cannot come up is reported, with where to look', async () => {
  const { site, launch, ended } = open(scratch(), { keeperScript: '/no/such/keeper.js' });
  site.startSeries(launch('t', 'true'), [launch(tagAt('t', 1), 'true')]);
  expect(await ended(tagAt('t', 1))).toEqual({ how: 'unstarted' });
  expect(await ended('t')).toMatchObject({
    how: 'lost',
    detail: expect.stringContaining('keeper.log'),
  });
});

describe('a series whose second job blocks', () => {
  /** On a busy machine the time may be up before that job begins, and then another series is tried. */
  async function blocked() {
    const opened = open();
    const { site, launch, heard, path, ended } = opened;
    for (let tries = 0; ; tries++) {
      const tags = [0, 1, 2].map((place) => tagAt(`t${tries}`, place));
      const scripts = ['exit 3', `echo ${KEEPER} $$ > pids; ${until('go')}`, 'true'];
      const [leader, ...followers] = tags.map((tag, place) => launch(tag, scripts[place]));
      site.startSeries(leader, followers);
      expect(await ended(tags[2])).toMatchObject({ how: 'unstarted' });
      if (heard.begins.has(tags[1]))
        return { ...opened, tags, pids: (await firstLine(path('pids'))).split(' ').map(Number) };
      await ended(tags[0]);
      for (const tag of tags) await site.forget(tag);
    }
  }

  function reopen({ site, directory, tags }) {
    site.close();
    const next = open(directory);
    for (const tag of tags) next.recover(tag);
    return next;
  }

  test('is told whole to a later broker, and its records last until every job is forgotten', async () => {
    const first = await blocked();
    const { tags, path } = first;
    const { site, heard, ended } = reopen(first);
    await site.caughtUp();
    expect(heard.ends.map(({ report }) => report.how)).toEqual(['exited', 'unstarted']);
    expect([...heard.begins.keys()]).toEqual([tags[1]]);
    await site.forget(tags[0]);
    writeFileSync(path('go'), '');
    expect(await ended(tags[1])).toMatchObject({ exitCode: 0 });

    const records = () => readdirSync(path('spool')).filter((name) => name.startsWith(tags[0]));
    await site.forget(tags[2]);
    expect(records()).toHaveLength(3);
    await site.forget(tags[1]);
    expect(records()).toEqual([]);
  });

  test('loses only that job with its keeper, and the job is ended', async () => {
    const first = await blocked();
    const [keeper, job] = first.pids;
    first.site.close();
    process.kill(keeper, 'SIGKILL');
    const { ended } = reopen(first);
    expect(await Promise.all(first.tags.map(ended))).toMatchObject([
      { exitCode: 3 },
      { how: 'lost' },
      { how: 'unstarted' },
    ]);
    await expect.poll(() => isAlive(job)).toBe(false);
  });

  test('lets that job be stopped', async () => {
    const { site, tags, ended } = await blocked();
    site.stop(tags[1]);
    expect(await ended(tags[1])).toMatchObject({ how: 'stopped' });
  });
});
