/** A home that is deleted, damaged or shared with another host. */
import { spawnSync } from 'node:child_process';
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { networkWarning } from '../src/broker/home/file-system.ts';
import { expectRefusal, user } from './support/cli.ts';
import { canUnshare, onHost } from './support/private-mount.ts';
import { firstLine, lines, until } from './support/processes.ts';

vi.mock('node:fs', async (original) => {
  const real = await original();
  const statfsSync = (path, options) =>
    path === '/on/nfs' ? { type: 0x6969n } : real.statfsSync(path, options);
  return { ...real, statfsSync };
});

async function served(me = user()) {
  const broker = await me.serve();
  const token = readFileSync(join(me.home, 'token'), 'utf8').trim();
  const health = async () => {
    const answer = await fetch(`${broker.url}/health`);
    return { status: answer.status, text: await answer.text() };
  };
  const env = { GRIDLARK_URL: broker.url, GRIDLARK_TOKEN: token };
  /** Checks all that a broker does about a problem with this path. */
  async function expectFailing(path) {
    await expect.poll(health).toMatchObject({ status: 503 });
    expect((await health()).text).not.toContain(me.directory);
    expectRefusal(await me.start(['submit', 'true'], env).done, path, 1);
    await expect.poll(() => broker.output.stderr).toContain(path);
    expect(
      broker.output.stderr.split('\n').filter((line) => line.includes(`${path} `)),
    ).toHaveLength(1);
  }
  return { ...me, broker, health, expectFailing };
}

test(
  'whatever is taken from a running broker, it accepts no jobs until that is back',
  { tags: 'slow' },
  async () => {
    const { home, path, health, expectFailing, submit, run } = await served();
    for (const name of ['spool', 'logs', 'gridlark.db', 'gridlark.db-wal', 'lock', '']) {
      const taken = join(home, name);
      renameSync(taken, path('away'));
      await expectFailing(taken);
      if (name === '') expectRefusal(await run('jobs'), `${home}, which does not exist`);
      renameSync(path('away'), taken);
      expect(await health()).toMatchObject({ status: 200 });
    }
    expect(await submit('true', '--wait')).toBe('1');
    rmSync(join(home, 'address.json'));
    await expect.poll(async () => (await run('jobs')).status).toBe(0);
  },
);

test('a database that is copied over is noticed', async () => {
  const { home, ok, path, expectFailing } = await served();
  await ok('backup', 'copy');
  copyFileSync(path('copy/gridlark.db'), join(home, 'gridlark.db'));
  await expectFailing(join(home, 'gridlark.db'));
});

test('a broker whose home was deleted leaves the next one alone', { tags: 'slow' }, async () => {
  const { home, broker, serve, ok, expectFailing } = await served();
  rmSync(home, { recursive: true });
  await serve();
  await expectFailing(join(home, 'gridlark.db'));
  await broker.kill('SIGTERM');
  await ok('jobs');
});

test(
  'a job runs once, though the spool is deleted and the broker restarted',
  { tags: 'slow' },
  async () => {
    const { home, broker, serve, submit, ok, write, path } = await served();
    const id = await submit(`echo $$ >> pids; ${until('go')}`);
    await firstLine(path('pids'));
    await broker.kill();
    rmSync(join(home, 'spool'), { recursive: true });
    await serve();
    await submit('true', '--wait');
    write('go');
    await ok('wait', id);
    expect(lines(path('pids'))).toHaveLength(1);
  },
);

describe('a used home', { tags: 'slow' }, () => {
  async function used() {
    const me = user();
    const broker = await me.serve();
    await me.submit('true', '--wait');
    await broker.kill('SIGTERM');
    return { ...me, database: join(me.home, 'gridlark.db') };
  }

  /** Of a table that the broker does not read until it is asked to. */
  function damagePage(path) {
    const database = new Database(path, { readonly: true });
    const query = "SELECT rootpage FROM sqlite_schema WHERE name = 'members'";
    const page = database.prepare(query).pluck().get();
    database.close();
    return () =>
      writeFileSync(path, readFileSync(path).fill(7, (page - 1) * 4096, page * 4096), {
        flag: 'r+',
      });
  }

  test('does not start again from id 1 with an empty or missing database', async () => {
    const { run, database } = await used();
    const message = `${database} is missing or empty`;
    truncateSync(database);
    for (const words of [['serve'], ['backup', 'copy'], ['experience', 'export']])
      expectRefusal(await run(...words), message);
    rmSync(database);
    expectRefusal(await run('serve'), message);
    expect(existsSync(database)).toBe(false);
    new Database(database).exec('PRAGMA journal_mode = WAL').close();
    expectRefusal(await run('serve'), message);
  });

  test('has a damaged page found at the start', async () => {
    const me = await used();
    damagePage(me.database)();
    await (await served(me)).expectFailing(me.database);
  });

  test('has one found when SQLite meets it', async () => {
    const me = await used();
    const damage = damagePage(me.database);
    const { run, expectFailing } = await served(me);
    damage();
    expectRefusal(await run('member', 'add', 'ada'), `${me.database} is damaged`, 1);
    await expectFailing(me.database);
  });
});

test.runIf(canUnshare)(
  'another host is told where the broker is, and leaves its files alone',
  { tags: 'slow' },
  async () => {
    const { home, directory, ok, write } = await served();
    const other = user({ directory, through: onHost('elsewhere') });
    const files = () => [readdirSync(home), readFileSync(join(home, 'address.json'), 'utf8')];
    const before = files();
    const where = `is on the host ${hostname()}`;
    expectRefusal(await other.run('jobs'), where);
    expectRefusal(await other.run('serve'), where, 1);
    expectRefusal(await other.run('backup', 'copy'), where, 1);
    write('jobs.txt', 'true');
    expect(await other.run('run', 'jobs.txt')).toMatchObject({
      status: 0,
      stderr: expect.stringContaining(where),
    });
    expect(files()).toEqual(before);

    const { host, ...released } = JSON.parse(before[1]);
    expect(host).toBe(hostname());
    writeFileSync(join(home, 'address.json'), JSON.stringify(released));
    await ok('jobs');
  },
);

test.runIf(canUnshare)(
  'a broker that was killed starts again after its host is renamed',
  { tags: 'slow' },
  async () => {
    const { serve, submit, directory } = user();
    const broker = await serve();
    await submit('true', '--wait');
    await broker.kill();
    const renamed = user({ directory, through: onHost('renamed') });
    await renamed.serve();
    expect(await renamed.submit('true', '--wait')).toBe('2');
  },
);

test('NFS is named in the warning', () => {
  expect(networkWarning('/on/nfs')).toContain('/on/nfs is on NFS');
  expect(networkWarning('/dev')).toBeUndefined();
});

test('serve and doctor warn of a home on FUSE', { tags: 'slow' }, async ({ skip }) => {
  const { serve, run, home, path } = user();
  for (const directory of [home, path('behind')]) mkdirSync(directory);
  skip(
    spawnSync('bindfs', ['--no-allow-other', path('behind'), home]).status !== 0,
    'it needs bindfs',
  );
  onTestFinished(() => {
    if (spawnSync('umount', ['-l', home]).status !== 0) spawnSync('fusermount', ['-uz', home]);
  });
  expect((await run('doctor')).stderr).toContain(`${home} is on FUSE`);
  expect((await (await serve()).kill('SIGTERM')).stderr).toContain(`${home} is on FUSE`);
});
