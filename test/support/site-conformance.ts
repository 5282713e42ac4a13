/** What every kind of site must do. Each suite takes the `create` of `openSite`. */
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { smallDisk } from './site-disks.ts';
import { firstLine, isAlive, lines, until } from './processes.ts';
import { SLOW_SETUP } from '../../src/sites/site.ts';
import { scratch } from './scratch.ts';
import { openSite } from './site-harness.ts';

export const ODD = `it's "$(touch hacked)" \`id\` %j * \\n !x\né\u2028`;

/** The directory at the site that a message names. */
const placeIn = (message) => / at s, in (\/[^,]+)/.exec(message)[1];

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
    expect(await ended('nowhere')).toMatchObject({
      how: 'refused',
      detail: expect.stringContaining('gone does not exist'),
    });
    expect(await ended('killed')).toMatchObject({ how: 'exited', exitCode: 137 });
  });

  test("a job has its submitter's umask", async () => {
    const { start, ended, read } = openSite(create);
    start('t', 'umask', { umask: 0o037 });
    await ended('t');
    expect(read('t.out')).toBe('0037\n');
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

  test('a short job with a deadline is killed sooner than the grace allows others', async () => {
    const patient = (options, ...rest) => create({ ...options, graceMs: 3_600_000 }, ...rest);
    const { site, start, ended, path } = openSite(patient);
    const terms = { askedLimitMs: 4000, deadlineMs: Date.now() };
    start('t', `trap '' TERM; echo $$ > job; ${until('never')}`, terms);
    await firstLine(path('job'));
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped', exitCode: 137 });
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

  test('outputs keep the modes that the job gave them', async () => {
    const { start, ended } = openSite(create);
    const job = staged([], ['out']);
    const script =
      'mkdir out out/own; touch out/shared out/own/fixed; chmod 700 out/own; chmod 440 out/own/fixed';
    start('t', script, { ...job, umask: 0o002 });
    await ended('t');
    const modeOf = (name) => (statSync(join(job.directory, name)).mode & 0o777).toString(8);
    const names = ['out', 'out/shared', 'out/own', 'out/own/fixed'];
    expect(names.map(modeOf)).toEqual(['775', '664', '700', '440']);
  });

  test('outputs and logs that cannot be written wait at the site, through a restart or until a stop', async () => {
    const first = openSite(create);
    const { path } = first;
    const outputs = (name) => ({ directory: path(name), files: { inputs: [], outputs: ['out'] } });
    const jobs = {
      absent: outputs('absent'),
      blocked: outputs('blocked'),
      stopped: outputs('stopped'),
      log: { stdoutPath: path('logs/out') },
    };
    mkdirSync(path('blocked/out'), { recursive: true });
    for (const [tag, job] of Object.entries(jobs))
      first.start(tag, `echo ${tag} >> ${path('runs')}; echo 42 | tee out; exit 3`, job);
    await expect.poll(() => first.heard.undelivered.size).toBe(4);
    const { report, reason } = first.heard.undelivered.get('blocked');
    expect(report).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(reason).toContain('EISDIR');
    expect(lines(join(placeIn(reason), 'out'))).toEqual(['42']);
    expect((await first.nextReport()).runTimesMs?.size ?? 0).toBe(0);
    expect([first.heard.ends, first.heard.troubles]).toEqual([[], []]);
    first.site.close();

    const { site, recover, ended, heard, read } = openSite(create, first.directory);
    for (const [tag, job] of Object.entries(jobs)) recover(tag, job);
    await site.caughtUp();
    await expect.poll(() => heard.undelivered.size).toBe(4);
    site.stop('stopped');
    const stopped = await ended('stopped');
    expect(stopped).toMatchObject({ how: 'stopped', keep: true });
    expect(lines(join(placeIn(stopped.detail), 'out'))).toEqual(['42']);
    rmSync(path('blocked/out'), { recursive: true });
    for (const name of ['absent', 'logs']) mkdirSync(path(name));
    for (const tag of ['absent', 'blocked', 'log'])
      expect(await ended(tag)).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(['absent/out', 'blocked/out', 'logs/out'].map(read).join('')).toBe('42\n'.repeat(3));
    expect([lines(path('runs')).length, heard.troubles]).toEqual([4, []]);
  });

  test('outputs come back to a full disk once it has room', async (context) => {
    const directory = smallDisk(context, '3m');
    const { start, ended, heard } = openSite(create);
    writeFileSync(join(directory, 'filler'), Buffer.alloc(2_000_000));
    const files = { inputs: [], outputs: ['out'] };
    start('t', 'head -c 2000000 /dev/zero > out', { directory, files });
    await expect.poll(() => heard.undelivered.get('t')?.reason).toContain('no space left');
    rmSync(join(directory, 'filler'));
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(statSync(join(directory, 'out')).size).toBe(2_000_000);
  });

  test('a name that is not UTF-8 fails the job, and such outputs are kept at the site', async () => {
    const first = openSite(create);
    const { start, ended, path, directory } = first;
    mkdirSync(path('data'));
    writeFileSync(Buffer.from(path('data/caf\xe9'), 'latin1'), '');
    start('in', 'true', staged([{ directory, path: 'data' }], []));
    const job = staged([], ['out']);
    start(
      'out',
      `mkdir out; touch out/plain "out/$(printf 'a\\351')" "out/$(printf 'a\\350')"`,
      job,
    );
    const sound = staged([], ['out']);
    start('sound', 'mkdir out; touch out/\ufffd', sound);
    expect(await ended('in')).toEqual({
      how: 'failed',
      detail: 'the input data/caf\\xe9 has a name that is not UTF-8',
    });
    const report = await ended('out');
    expect(report).toMatchObject({ how: 'failed', exitCode: 0, keep: true });
    expect(report.detail).toMatch(/out\/a\\xe[89] has a name that is not UTF-8/);
    expect(readdirSync(join(placeIn(report.detail), 'out'))).toHaveLength(3);
    await ended('sound');
    expect(readdirSync(join(sound.directory, 'out'))).toEqual(['\ufffd']);
    first.site.close();

    // A broker that stopped before it had recorded this end is told the same.
    const second = openSite(create, directory);
    second.recover('out', job);
    expect(await second.ended('out')).toMatchObject({ keep: true, detail: report.detail });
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
    const setup =
      'greet() { [[ $1 ]] && export SAID="$1 $PLACE"; }\ngreet "$WHO" || { echo first >&2; no-such-module; }';
    const { start, ended, read, heard } = withReach({ setup, env: { PLACE: ODD } });
    start('t', 'printf %s "$SAID"', { environment: { WHO: 'hello' } });
    start('bad', 'echo ran');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('t.out')).toBe(`hello ${ODD}`);
    expect(await ended('bad')).toEqual({
      how: 'site-fault',
      detail: "the site's setup failed with status 127: no-such-module: command not found",
    });
    expect([read('bad.out'), heard.begins.has('bad')]).toEqual(['', false]);
  });

  test('a job can trap INT and QUIT, and its input is empty', async () => {
    const { start, ended, read } = withReach({});
    start('t', 'for s in INT QUIT; do trap "echo $s" $s; kill -s $s $$; done; cat; exit 127');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 127 });
    expect(read('t.out')).toBe('INT\nQUIT\n');
  });

  test("a setup that outlasts the job's limit is the site's fault", async () => {
    const { start, ended } = withReach({ setup: until('never') });
    start('t', 'true', { limitMs: 1000 });
    expect(await ended('t')).toEqual(SLOW_SETUP);
  });

  test("a login that ends the shell is the site's fault, and a missing directory is a refusal", async () => {
    const HOME = scratch();
    writeFileSync(join(HOME, '.bash_profile'), 'exit 0');
    const broken = withReach({ setup: 'true', env: { HOME } });
    const sound = withReach({});
    broken.start('t', 'true');
    sound.start('t', 'true', { directory: sound.path('gone') });
    const detail = "the account's login scripts ended the job's shell";
    expect(await broken.ended('t')).toEqual({ how: 'site-fault', detail });
    expect((await sound.ended('t')).how).toBe('refused');
  });

  test('only a command that is running has a run time', async () => {
    const setup = `[ -z "$HOLD" ] || { echo yes > held; ${until('go')}; }`;
    const { start, ended, path, nextReport } = withReach({ setup });
    const before = Date.now();
    start('held', 'true', { environment: { HOLD: 'yes' } });
    start('runs', `echo yes > began; ${until('go')}`);
    await Promise.all(['held', 'began'].map((name) => firstLine(path(name))));
    const since = Date.now();
    const { runTimesMs } = await nextReport();
    expect([...runTimesMs.keys()]).toEqual(['runs']);
    expect(runTimesMs.get('runs')).toBeLessThan(Date.now() - before);
    await expect
      .poll(async () => (await nextReport()).runTimesMs.get('runs'))
      .toBeGreaterThan(Date.now() - since);
    writeFileSync(path('go'), '');
    await Promise.all(['held', 'runs'].map(ended));
  });

  test("a full quota is the site's fault before a command, and loses no result after it", async (context) => {
    const workdir = smallDisk(context, '1m');
    const { start, ended, path, directory } = withReach({ workdir });
    writeFileSync(path('big'), Buffer.alloc(2_000_000));
    start('fills', `echo yes > began; ${until('go')}; exit 3`);
    await firstLine(path('began'));
    const full = { how: 'site-fault', detail: expect.stringMatching(/No space left|I\/O error/) };
    start('inputs', 'true', { files: { inputs: [{ directory, path: 'big' }], outputs: [] } });
    expect(await ended('inputs')).toEqual(full);
    start('plain', 'true');
    expect(await ended('plain')).toEqual(full);
    writeFileSync(path('go'), '');
    expect(await ended('fills')).toMatchObject({ how: 'exited', exitCode: 3 });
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

  test('a work directory that cannot be made is a fault of the site', async () => {
    const { start, ended } = withReach({ workdir: '/dev/null/jobs' });
    start('t', 'true');
    const detail = expect.stringMatching(/work directory cannot be written.*dev\/null/);
    expect(await ended('t')).toEqual({ how: 'site-fault', detail });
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
