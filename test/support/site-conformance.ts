/** What every kind of site must do. Each suite takes the `create` of `openSite`. */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { firstLine, isAlive, lines, until } from './processes.ts';
import { scratch } from './scratch.ts';
import { openSite } from './site-harness.ts';

export const ODD = `it's "$(touch hacked)" \`id\` %j * \\n !x\né\u2028`;

export function runsJobs(create) {
  test('a job gets its arguments, directory and environment as text, and 255 comes back', async () => {
    const { start, ended, path, read } = openSite(create);
    mkdirSync(path(ODD));
    const script = 'printf "%s|" "$@" "$PWD" "$GREETING"; echo oops >&2; exit 255';
    const before = Date.now();
    start('t', '', {
      name: ODD,
      command: ['sh', '-c', script, 'sh', ODD, '', '-n'],
      directory: path(ODD),
      environment: { PATH: process.env.PATH, GREETING: ODD, 'odd;name': ODD, UID: '7' },
    });
    const report = await ended('t');
    expect(report).toMatchObject({ how: 'exited', exitCode: 255 });
    expect([read('t.out'), read('t.err')]).toEqual([`${ODD}||-n|${path(ODD)}|${ODD}|`, 'oops\n']);
    const times = [before, report.startedMs, report.endedMs, Date.now()];
    expect(times).toEqual(times.toSorted());
  });

  test('a command that cannot start says why, and a signal counts from 128', async () => {
    const { start, ended, path } = openSite(create);
    writeFileSync(path('data'), '');
    start('missing', '', { command: ['no-such-program'] });
    start('data', '', { command: ['./data'] });
    start('nowhere', 'true', { directory: path('gone') });
    start('killed', 'kill -9 $$');
    const detail = 'command not found: no-such-program';
    expect(await ended('missing')).toMatchObject({ exitCode: 127, detail });
    expect(lines(path('missing.err'))).toEqual([`gridlark: ${detail}`]);
    expect(await ended('data')).toMatchObject({ exitCode: 126 });
    expect((await ended('nowhere')).detail).toContain('gone does not exist');
    expect(await ended('killed')).toMatchObject({ how: 'exited', exitCode: 137 });
  });

  test('a stop sends TERM, then KILL, to the whole group', async () => {
    const { site, start, ended, path } = openSite(create);
    const deaf = `sh -c 'trap "" TERM; echo $$ > child; ${until('never')}'`;
    start('t', `trap 'echo TERM >> seen' TERM; ${deaf} & ${until('never')}`);
    const child = await firstLine(path('child'));
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped', exitCode: 137 });
    expect(lines(path('seen'))).toEqual(['TERM']);
    await expect.poll(() => isAlive(child)).toBe(false);
  });

  test('what a job leaves in the background ends with it, and its own result stands', async () => {
    const { start, ended, path } = openSite(create);
    start('t', `(${until('never')}) & echo $! > child`, { limitMs: 20 * 3_600_000 });
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    await expect.poll(() => isAlive(lines(path('child'))[0])).toBe(false);
  });

  test('logs can be read while a job runs, and are whole at its end', async () => {
    const { site, start, ended, path, read } = openSite(create);
    start('t', `echo first; ${until('go')}; seq 200000`);
    const fetched = async () => (await site.fetchLogs?.('t'), lines(path('t.out')));
    await expect.poll(fetched).toEqual(['first']);
    writeFileSync(path('go'), '');
    await ended('t');
    const numbers = Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`);
    expect(read('t.out') === `first\n${numbers.join('')}`).toBe(true);
  });

  test('jobs and their limits outlive the broker, and each runs once', async () => {
    const first = openSite(create);
    first.start('goes-on', `echo $$ >> goes-on; ${until('go')}; echo done; exit 3`);
    first.start('limited', `echo $$ > limited; ${until('never')}`, { limitMs: 1500 });
    first.start('stopped', `echo $$ > stopped; ${until('never')}`);
    const tags = ['limited', 'goes-on', 'stopped'];
    const [limited] = await Promise.all(tags.map((tag) => firstLine(first.path(tag))));
    first.site.close();
    await expect.poll(() => isAlive(limited)).toBe(false);

    const { site, recover, ended, path, read } = openSite(create, first.directory);
    for (const tag of tags) recover(tag);
    await site.caughtUp();
    site.stop('stopped');
    expect(await ended('limited')).toMatchObject({ how: 'limit' });
    expect(await ended('stopped')).toMatchObject({ how: 'stopped' });
    writeFileSync(path('go'), '');
    expect(await ended('goes-on')).toMatchObject({ how: 'exited', exitCode: 3 });
    site.close();

    const third = openSite(create, first.directory);
    third.recover('goes-on');
    expect(await third.ended('goes-on')).toMatchObject({ exitCode: 3 });
    expect([lines(path('goes-on')).length, read('goes-on.out')]).toEqual([1, 'done\n']);
  });

  test('an attempt that was written off can never start afterwards', async () => {
    const late = openSite(create);
    const { site, recover, heard, path } = openSite(create, late.directory);
    recover('t');
    await site.caughtUp();
    expect(heard.ends).toEqual([{ tag: 't', report: { how: 'unstarted' } }]);
    site.close();
    late.start('t', 'touch ran');
    late.start('marker', 'true');
    await late.ended('marker');
    expect(existsSync(path('ran'))).toBe(false);
  });
}

export function stagesFiles(create) {
  const staged = (inputs, outputs) => ({ directory: scratch(), files: { inputs, outputs } });

  test('inputs go, outputs come back, and nothing else does', async () => {
    const { site, start, ended, directory, path } = openSite(create);
    const other = scratch();
    mkdirSync(path('data'));
    writeFileSync(path(`data/${ODD}`), 'one\n');
    writeFileSync(join(other, '-two'), 'two\n');
    const inputs = [
      { directory, path: 'data' },
      { directory: other, path: '-two' },
    ];
    const job = staged(inputs, [ODD, 'deep/er/where', 'tree']);
    const script = `cat "data/$1" ./-two > "$1"; pwd > deep/er/where; touch litter
      mkdir tree; ln -s "../$1" tree/link; ln -s nowhere tree/broken; mkfifo tree/pipe`;
    start('t', '', { ...job, command: ['sh', '-c', script, 'sh', ODD] });
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(readdirSync(job.directory).sort()).toEqual(['deep', ODD, 'tree']);
    expect(readdirSync(join(job.directory, 'tree'))).toEqual(['link']);
    for (const name of [ODD, 'tree/link'])
      expect(lines(join(job.directory, name))).toEqual(['one', 'two']);

    const [where] = lines(join(job.directory, 'deep/er/where'));
    expect(existsSync(where)).toBe(true);
    site.forget('t');
    await expect.poll(() => existsSync(where)).toBe(false);
  });

  test('a missing input or output is named, unless the job failed anyway', async () => {
    const { start, ended, directory } = openSite(create);
    start('input', 'true', staged([{ directory, path: 'absent.csv' }], []));
    start('output', 'true', staged([], ['result.csv']));
    start('own', 'exit 4', staged([], ['result.csv']));
    const naming = (name) => ({ how: 'failed', detail: expect.stringContaining(name) });
    expect(await ended('input')).toMatchObject(naming('absent.csv'));
    expect(await ended('output')).toMatchObject({ ...naming('result.csv'), exitCode: 0 });
    expect(await ended('own')).toMatchObject({ how: 'exited', exitCode: 4 });
  });

  test('the outputs of an abandoned attempt stay away', async () => {
    const { site, start, ended, path } = openSite(create);
    const job = staged([], ['result']);
    start('t', `touch result; echo > ${path('began')} yes; ${until('never')}`, job);
    await firstLine(path('began'));
    site.abandon('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped' });
    expect(readdirSync(job.directory)).toEqual([]);
  });
}

/** For sites that are reached through a shell. `create` takes a fourth argument, more of `reach`. */
export function usesAShell(create) {
  const withReach = (reach) => openSite((...args) => create(...args, reach));

  test("setup runs in the job's shell, and its failure is the site's", async () => {
    const setup = 'greet() { [[ $1 ]] && export SAID="$1 $PLACE"; }\ngreet "$WHO"\ntrue';
    const { start, ended, read } = withReach({ setup, env: { PLACE: ODD } });
    start('t', 'printf %s "$SAID"', { environment: { WHO: 'hello' } });
    start('bad', 'echo ran');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('t.out')).toBe(`hello ${ODD}`);
    expect((await ended('bad')).detail).toContain('setup failed');
    expect(read('bad.out')).toBe('');
  });

  test('an odd work directory is private, and is left empty', async () => {
    const workdir = join(scratch(), ODD);
    const { site, start, ended, read, directory, nextReport, options } = withReach({ workdir });
    const inputs = [{ directory, path: basename(options.probePath) }];
    start('1[2].x', 'ls -ld .. | cut -c 1-10; umask', { files: { inputs, outputs: [] } });
    start('odd', '', { command: ['printenv', 'a-b'], environment: { 'a-b': ODD } });
    await Promise.all([ended('1[2].x'), ended('odd')]);
    expect(read('1[2].x.out')).toMatch(/^drwx------\n00[02]2\n$/);
    expect(read('odd.out')).toBe(`${ODD}\n`);
    expect(await nextReport()).toMatchObject({ seesProbe: true });
    for (const tag of ['1[2].x', 'odd']) site.forget(tag);
    await expect.poll(() => readdirSync(workdir)).toEqual([]);
  });

  test('a work directory that cannot be made fails the job', async () => {
    const { start, ended } = withReach({ workdir: '/dev/null/jobs' });
    start('t', 'true');
    expect((await ended('t')).detail).toMatch(/work directory cannot be written.*dev\/null/);
  });

  test('a job whose wrapper is killed is lost', async () => {
    const { start, ended, path, site } = withReach({});
    start('t', `echo $PPID > wrapper; echo said; ${until('never')}`);
    const wrapper = Number(await firstLine(path('wrapper')));
    await expect
      .poll(async () => (await site.fetchLogs('t'), lines(path('t.out'))))
      .toEqual(['said']);
    process.kill(wrapper, 'SIGKILL');
    expect(await ended('t')).toMatchObject({ how: 'lost' });
  });
}
