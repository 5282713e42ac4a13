// @module-tag slow
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { expectRefusal } from './support/cli.ts';
import { canUnshare, userOnSmallDisk } from './support/private-mount.ts';
import { firstLine, isAlive, lines, until } from './support/processes.ts';

/** Notes its keeper, which is its launcher's parent, and itself. */
const JOB = `echo $(ps -o ppid= -p $(ps -o ppid= -p $PPID)) $$ >> pids; ${until('go')}; exit 3`;

describe.runIf(canUnshare)('on a full disk', () => {
  test.for([
    ['SIGTERM', 'writes it when there is room'],
    ['SIGINT', 'gives it to the next broker'],
  ])('%s stops the broker, and the keeper holds a result and %s', async ([signal, how]) => {
    const { serve, submit, run, json, write, path, home, fill, makeRoom, onDisk } =
      await userOnSmallDisk();
    const broker = await serve();
    const id = await submit(JOB);
    const [keeper] = (await firstLine(path('pids'))).split(' ').map(Number);
    const writesIt = how === 'writes it when there is room';
    // A directory in the way of the record stops the keeper from writing it even then.
    const claim = readdirSync(onDisk('home/spool')).find((name) => name.endsWith('.claim'));
    if (!writesIt) mkdirSync(onDisk(`home/spool/${claim.replace('.claim', '.end.new')}`));
    fill();
    write('go');
    await expect.poll(async () => (await fetch(`${broker.url}/health`)).status).toBe(503);

    // A database that closes gives a little room back, which the keeper must not be the one to take.
    process.kill(keeper, 'SIGSTOP');
    try {
      await broker.kill(signal);
      expect(existsSync(onDisk('home/address.json'))).toBe(false);
      fill();
      expectRefusal(await run('serve'), `cannot write in ${home} (`, 1);
      fill();
    } finally {
      process.kill(keeper, 'SIGCONT');
    }
    // It would have left by the time that a command has run.
    expectRefusal(await run('jobs'), 'no broker is running');
    expect(isAlive(keeper)).toBe(true);

    makeRoom();
    if (writesIt) await expect.poll(() => isAlive(keeper)).toBe(false);
    await serve();
    await run('wait', id);
    expect((await json('show', id)).attempts).toMatchObject([{ exitCode: 3 }]);
    expect(lines(path('pids'))).toHaveLength(1);
    await expect.poll(() => isAlive(keeper)).toBe(false);
    await expect
      .poll(() => readdirSync(onDisk('home/spool')).filter((name) => /\.(claim|end)$/.test(name)))
      .toEqual([]);
  });

  test('a first broker says what is wrong, and starts once there is room', async () => {
    const { serve, run, submit, home, fill, makeRoom } = await userOnSmallDisk();
    fill();
    expectRefusal(await run('serve'), `cannot write in ${home} (`, 1);
    makeRoom();
    await serve();
    expect(await submit('true', '--wait')).toBe('1');
  });

  test('TERM ends a run, and --resume repeats nothing', async () => {
    const { start, ok, write, path, fill, makeRoom } = await userOnSmallDisk();
    write('jobs.txt', `echo $$ >> pids; ${until('go')}`);
    const words = ['run', 'jobs.txt', '--out', 'disk/out'];
    const running = start(words);
    await firstLine(path('pids'));
    fill();
    write('go');
    await expect.poll(() => running.output.stderr).toContain('disk is full');
    const { status, stderr } = await running.kill('SIGTERM');
    expect([status, stderr]).toEqual([1, expect.stringContaining('--resume picks them up')]);
    makeRoom();
    await ok(...words, '--resume');
    expect(lines(path('pids'))).toHaveLength(1);
  });
});
