/** What a site's supervisor must do. Each suite takes the `create` of `usesAShell`. */
import { spawn } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { firstLine, isAlive, lines, until } from './processes.ts';
import { openSite } from './site-harness.ts';

const MEGABYTE = 2 ** 20;
/** A limit that no test reaches, with a warning that is due at once. */
const warned = (signal) => ({ limitMs: 3_600_000, warning: { signal, beforeMs: 3_600_000 } });

/** Each way to leave a job's process group. Each of these four writes its id, and ignores TERM. */
function writeEscapes(path) {
  writeFileSync(path('stays'), `trap '' TERM; echo $$ >> pids; ${until('never')}`);
  return `timeout 500 sh stays & setsid sh stays & (setsid sh stays &); (env -i /usr/bin/setsid /bin/sh stays &)
    until [ "$(cat pids | wc -l)" -eq 4 ]; do sleep 0.02; done 2>/dev/null; echo $PPID > ready`;
}

/** What every site does, with or without Perl. */
export function supervises(create) {
  test('a warning reaches a program behind a shell, and harms neither the shell nor a helper', async () => {
    const { start, ended, read, path } = openSite(create);
    writeFileSync(path('program'), `trap 'echo warned; exit' USR1; ${until('never')}`);
    start('t', 'cd . && sh program | tee copy && echo after', warned('USR1'));
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect([read('t.out'), read('t.err')]).toEqual(['warned\nafter\n', '']);
  });

  test('a log is cut at the cap and says so, and the job goes on', async () => {
    const { start, ended, read } = openSite((...args) => create(...args, { maxLogBytes: 1024 }));
    start('t', 'seq 500000 && head -c 1024 /dev/zero >&2 && exit 3');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(read('t.out')).toMatch(/^1\n2\n[\d\n]{1020}\ngridlark: this log was cut at 1K.*\n$/);
    expect(read('t.err')).toBe('\0'.repeat(1024));
  });

  test("a stop leaves a job the grace that it asked for, and not the site's", async () => {
    const { site, start, ended, read, path } = openSite(create);
    // That is longer than the KillWait of the tests' clusters too.
    const script = `trap 'sleep 4; echo saved; exit' TERM; echo yes > began; ${until('never')}`;
    start('t', script, { askedGraceMs: 600_000 });
    await firstLine(path('began'));
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped' });
    expect(read('t.out')).toBe('saved\n');
  });
}

/** What a shell can do. */
export function stopsItsSession(create) {
  test('a stop ends other groups and sessions below the job, and nothing is measured', async () => {
    const { site, start, ended, path } = openSite(create);
    writeFileSync(path('stays'), `trap '' TERM; echo $$ >> pids; ${until('never')}`);
    start('t', 'setsid sh stays & timeout 500 sh stays; true');
    start('limited', until('never'), { limitMs: 1000 });
    await expect.poll(() => lines(path('pids'))).toHaveLength(2);
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped', usage: undefined });
    await expect.poll(() => lines(path('pids')).filter(isAlive)).toEqual([]);
    expect(await ended('limited')).toMatchObject({ exitCode: 143, usage: undefined });
  });
}

/** What needs Perl on Linux. */
export function followsEveryProcess(create) {
  test.for(['exited', 'stopped', 'lost'])(
    'no descendant is left of a job that is %s, and no other process is touched',
    async (how) => {
      const { site, start, ended, path, directory } = openSite(create);
      const other = spawn('sh', ['-c', until('never')], { cwd: directory, stdio: 'ignore' });
      onTestFinished(() => other.kill());
      start('t', `${writeEscapes(path)}; ${how === 'exited' ? '' : until('never')}`);
      const supervisor = Number(await firstLine(path('ready')));
      if (how === 'stopped') site.stop('t');
      if (how === 'lost') process.kill(supervisor, 'SIGKILL');
      expect(await ended('t')).toMatchObject({ how });
      expect(lines(path('pids')).map(isAlive)).toEqual([false, false, false, false]);
      expect(isAlive(other.pid)).toBe(true);
    },
  );

  test('a process that begins after the job has been idle is found, and warned', async () => {
    const { start, ended, path, read } = openSite(create);
    writeFileSync(path('late'), `trap 'echo warned; exit' USR1; ${until('never')}`);
    const idleThenRun = 'select undef, undef, undef, 1.5; system "sh", "late"';
    start('t', `exec perl -e '${idleThenRun}'`, warned('USR1'));
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('t.out')).toBe('warned\n');
  });

  test("no descendant is left of a job whose supervisor's guard is killed", async () => {
    const { start, ended, path } = openSite(create);
    start('t', `${writeEscapes(path)}; ps -o ppid= -p $PPID > guard; ${until('never')}`);
    process.kill(Number(await firstLine(path('guard'))), 'SIGKILL');
    expect(await ended('t')).toMatchObject({ how: 'lost' });
    await expect.poll(() => lines(path('pids')).filter(isAlive)).toEqual([]);
  });

  test('a process that keeps forking into new sessions is ended', async () => {
    const { start, ended, path } = openSite(create);
    // Every generation holds the lock.
    const hop = `$SIG{TERM} = 'IGNORE'; open LOCK, '>lock'; flock LOCK, 2;
      while (-e 'hop') { fork and exit; POSIX::setsid(); select undef, undef, undef, 0.002 }`;
    writeFileSync(path('hop'), hop);
    start('t', 'perl -MPOSIX hop');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    start('free', 'flock -n lock true');
    expect(await ended('free')).toMatchObject({ exitCode: 0 });
  });

  test('a limit ends every descendant with no broker, and the next broker learns what they used', async () => {
    const first = openSite(create);
    const { path } = first;
    first.start('t', `timeout 500 sh -c 'echo $$ > began; ${until('never')}'; true`, {
      limitMs: 3000,
    });
    const program = await firstLine(path('began'));
    first.site.close();
    await expect.poll(() => isAlive(program)).toBe(false);
    const { recover, ended } = openSite(create, first.directory);
    recover('t');
    const { how, usage } = await ended('t');
    expect(how).toBe('limit');
    expect(usage.cpuSeconds).toBeGreaterThan(0);
    expect(usage.peakMemoryBytes).toBeLessThan(20 * MEGABYTE);
  });

  test("usage adds up orphans' CPU time and memory, and counts shared memory once", async () => {
    const { site, start, ended, path } = openSite(create);
    const fill = 'vec($held, 50 * 2**20, 8) = 1';
    const wait = `open NOTE, '>>ready'; print NOTE "yes\\n"; close NOTE; sleep 1 while -e 'own'`;
    writeFileSync(path('own'), `${fill}; 1 until (times)[0] + (times)[1] >= 0.2; ${wait}`);
    writeFileSync(path('shared'), `${fill}; fork; fork; ${wait}`);
    // With a grace of its own, a job is stopped by its supervisor at any site, which samples it first.
    const terms = { askedGraceMs: 1000 };
    start('own', `for n in 1 2 3 4; do (setsid perl own &); done; ${until('never')}`, terms);
    start('shared', 'perl shared', terms);
    start('tiny', '', { command: ['true'] });
    await expect.poll(() => lines(path('ready'))).toHaveLength(8);
    for (const tag of ['own', 'shared']) site.stop(tag);
    const [own, shared, tiny] = (await Promise.all(['own', 'shared', 'tiny'].map(ended))).map(
      ({ usage }) => ({ seconds: usage.cpuSeconds, megabytes: usage.peakMemoryBytes / MEGABYTE }),
    );
    expect(own.seconds).toBeGreaterThanOrEqual(0.8);
    expect(own.megabytes).toSatisfy((size) => size >= 200 && size < 240);
    expect(shared.megabytes).toSatisfy((size) => size >= 50 && size < 80);
    expect(tiny.megabytes).toSatisfy((size) => size > 0 && size < 10);
  });

  test('a warning spares the workers that a program has forked', async () => {
    const { start, ended, read, path } = openSite(create);
    // The worker reads its pipe to the end, and has by then handled any signal that it got.
    const program = `$| = 1; $main = $$; pipe FROM, TO;
      $SIG{USR1} = sub { print $$ == $main ? "main\\n" : "worker\\n"; $warned = 1 };
      unless (fork) { close TO; <FROM>; exit }
      sleep 1 until $warned; close TO; wait`;
    writeFileSync(path('program'), program);
    start('t', 'perl program', warned('USR1'));
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('t.out')).toBe('main\n');
  });

  test('a warning waits for the setup and for a handler, and spares a shell with a trap on EXIT', async () => {
    const setup = `trap 'touch early' USR1; sleep 1.5`;
    const { start, ended, read, path } = openSite((...args) => create(...args, { setup }));
    writeFileSync(path('slow'), `sleep 2; $SIG{USR1} = sub { print "warned\\n"; exit }; sleep 600`);
    const command = ['bash', '-c', `trap 'echo clean' EXIT; perl slow; echo after`];
    start('t', '', { command, ...warned('USR1') });
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect([read('t.out'), existsSync(path('early'))]).toEqual(['warned\nafter\nclean\n', false]);
  });
}
