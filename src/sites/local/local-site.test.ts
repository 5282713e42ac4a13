import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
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

/** A job's parent is a launcher, whose guard is a child of the keeper. */
const KEEPER = '$(ps -o ppid= -p $(ps -o ppid= -p $PPID))';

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
  expect(await ended('bad')).toMatchObject({
    how: 'site-fault',
    detail: expect.stringMatching(
      /setup failed \(exit code 127\): .*no-such-module: command not found$/,
    ),
  });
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
    how: 'site-fault',
    detail: expect.stringMatching(/Cannot find module.*keeper\.log/),
  });
});

const prepared = (LOAD, more = {}) => ({
  site: 'prepared',
  pool: 'a',
  environment: { PATH: process.env.PATH, LOAD },
  ...more,
});

test("after setup, a job's failure is its own; during it, a limit is the site's fault and a stop is a stop", async () => {
  const { site, start, ended, path } = open();
  start('own', 'exit 127', prepared('true'));
  start('missing', '', prepared('true', { command: ['no-such-program'] }));
  start('no-path', '', prepared('', { command: ['/bin/sh'], environment: { PATH: '/none' } }));
  start('limit', 'true', prepared('sleep 60', { limitMs: 50 }));
  start('stopped', 'true', prepared('eval echo yes > waits; sleep 60'));
  await firstLine(path('waits'));
  site.stop('stopped');
  expect(
    await Promise.all(['own', 'missing', 'no-path', 'limit', 'stopped'].map(ended)),
  ).toMatchObject([
    { how: 'exited', exitCode: 127 },
    { how: 'exited', exitCode: 127 },
    { how: 'exited', exitCode: 0 },
    { how: 'site-fault', detail: expect.stringContaining("by the job's limit") },
    { how: 'stopped' },
  ]);
});

test('a setup that fails hands back the rest of its series', async () => {
  const { site, launch, ended } = open();
  const [leader, follower] = ['t', tagAt('t', 1)].map((tag) =>
    launch(tag, 'true', prepared('false')),
  );
  site.startSeries(leader, [follower]);
  expect(await ended('t')).toMatchObject({ how: 'site-fault' });
  expect(await ended(follower.tag)).toMatchObject({ how: 'unstarted' });
});

test("logs that cannot be created and a missing spool are the site's faults, until they are mended", async () => {
  const { start, ended, path, directory } = open();
  const fault = (text) => ({ how: 'site-fault', detail: expect.stringContaining(text) });
  start('logs', 'touch ran', { stdoutPath: path('gone/out') });
  expect(await ended('logs')).toMatchObject(fault(path('gone/out')));
  const keeperless = open(directory);
  rmSync(path('spool'), { recursive: true });
  start('claim', 'touch ran');
  keeperless.start('keeper', 'touch ran');
  expect(await ended('claim')).toMatchObject(fault(path('spool')));
  expect(await keeperless.ended('keeper')).toMatchObject(fault(path('spool')));
  expect(existsSync(path('ran'))).toBe(false);
  mkdirSync(path('spool'));
  start('mended', 'true');
  expect(await ended('mended')).toMatchObject({ exitCode: 0 });
});

test('a keeper gets the variables that Node needs to load, and a job gets only its own', async () => {
  const { start, ended, path, read } = open();
  const node = process.execPath;
  const needy = `#!/bin/sh\n[ "$LD_LIBRARY_PATH" = /opt/lib ] && exec '${node}' "$@"`;
  writeFileSync(path('node'), needy, { mode: 0o755 });
  vi.stubEnv('LD_LIBRARY_PATH', '/opt/lib');
  process.execPath = path('node');
  onTestFinished(() => {
    process.execPath = node;
    vi.unstubAllEnvs();
  });
  start('t', 'echo "[$LD_LIBRARY_PATH]"');
  expect(await ended('t')).toMatchObject({ exitCode: 0 });
  expect(read('t.out')).toBe('[]\n');
});

describe('with its spool deleted', () => {
  async function orphaned() {
    const first = open();
    first.start('t', `echo ${KEEPER} $$ > pids; ${until('go')}; exit 3`);
    first.start('marker', 'true');
    const [keeper, job] = (await firstLine(first.path('pids'))).split(' ').map(Number);
    await first.ended('marker');
    const recordedMs = Date.now();
    rmSync(first.path('spool'), { recursive: true });
    function restart() {
      first.site.close();
      const next = open(first.directory);
      next.site.recover({ tag: 't' }, recordedMs - 1);
      return next;
    }
    return { ...first, keeper, job, restart };
  }

  test('a running job is found by the next broker, and can be stopped meanwhile', async () => {
    const { site, ended } = (await orphaned()).restart();
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped' });
  });

  test('a job that ends with no broker keeps its result, and its keeper leaves', async () => {
    const { site, path, keeper, restart } = await orphaned();
    site.close();
    writeFileSync(path('go'), '');
    await expect.poll(() => isAlive(keeper)).toBe(false);
    expect(await restart().ended('t')).toMatchObject({ exitCode: 3 });
  });

  test('a result that the broker has stored is held no longer', async () => {
    const { site, path, keeper, ended, start } = await orphaned();
    writeFileSync(path('go'), '');
    expect(await ended('t')).toMatchObject({ exitCode: 3 });
    await site.forget('t');
    start('after', 'true');
    await ended('after');
    site.close();
    await expect.poll(() => isAlive(keeper)).toBe(false);
    expect(existsSync(path('spool'))).toBe(false);
  });

  test('a job whose keeper is dead too is lost, and not said never to have begun', async () => {
    const { keeper, ended } = await orphaned();
    process.kill(keeper, 'SIGKILL');
    expect(await ended('t')).toMatchObject({ how: 'lost' });
  });

  test('and its home too, a keeper leaves when its jobs have ended', async () => {
    const { site, directory, keeper } = await orphaned();
    site.close();
    rmSync(directory, { recursive: true });
    await expect.poll(() => isAlive(keeper)).toBe(false);
  });
});

describe('the spool', () => {
  const litter = (path) =>
    readdirSync(path('spool')).filter((name) => !/^(since|keeper\.log)$/.test(name));

  test('keeps nothing of a job that never spawned', async () => {
    const { site, start, ended, path } = open();
    start('t', 'true', { directory: path('gone') });
    await ended('t');
    await site.forget('t');
    site.close();
    await expect.poll(() => litter(path)).toEqual([]);
  });

  test('keeps a written-off tag while an earlier keeper lives, and a result until it is forgotten', async () => {
    const first = open();
    const { path, directory } = first;
    first.start('t', `echo ${KEEPER} > keeper; exit 3`);
    await first.ended('t');
    const keeper = Number(await firstLine(path('keeper')));
    // A socket whose process was killed.
    const dies = `net.createServer().listen('keeper-zz', () => process.kill(process.pid, 9))`;
    spawnSync(process.execPath, ['-e', dies], { cwd: path('spool') });
    symlinkSync('nobody', path('spool/off.claim'));
    symlinkSync('keeper-zz', path('spool/old.claim'));
    writeFileSync(path('spool/old.end'), '{"how":"exited","exitCode":126,"detail":"no directory"}');
    expect(litter(path)).toContain('keeper-zz');

    open(directory);
    await expect.poll(() => litter(path)).not.toContain('keeper-zz');
    expect(litter(path)).toContain('off.claim');
    first.site.close();
    process.kill(keeper, 'SIGKILL');
    await expect.poll(() => isAlive(keeper)).toBe(false);
    open(directory);
    await expect.poll(() => litter(path)).toEqual(['t.claim', 't.end', 't.group']);
  });

  test('lets go of a written-off tag only after barring a keeper that has yet to listen', async () => {
    const directory = scratch();
    const keeperScript = join(directory, 'slow.mjs');
    const wait = `while (!existsSync('../go')) await new Promise((go) => setTimeout(go, 20));`;
    const load = `await import(${JSON.stringify(resolve('dist/keeper.js'))});`;
    writeFileSync(keeperScript, `import { existsSync } from 'node:fs'; ${wait} ${load}`);
    const { start, ended, path } = open(directory, { keeperScript });
    start('t', 'touch ran');
    symlinkSync('nobody', path('spool/t.claim'));
    open(directory);
    await expect.poll(() => litter(path)).toEqual([]);
    writeFileSync(path('go'), '');
    await ended('t');
    expect(existsSync(path('ran'))).toBe(false);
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
