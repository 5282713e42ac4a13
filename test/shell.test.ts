import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Client } from '../src/api/client.ts';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith, findProgram } from './support/needs.ts';
import { partner } from './support/partner.ts';
import { firstLine, isAlive, until } from './support/processes.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';
import { inTerminal } from './support/terminal.ts';

const POOLS = [{ name: 'main', cpus: 2, gpus: 1 }];
const HERE = { name: 'here', pools: POOLS };
const CTRL_C = '\x03';
const CTRL_Z = '\x1a';
/** A terminal echoes what is typed, so each answer that a test waits for differs from its question. */
const SLEEPER = `perl -e 'syswrite STDOUT, "sleeper=$$;"; sleep 600'`;
const SLEEPERS_ID = /sleeper=(\d+);/;

async function userAt(site) {
  const me = user();
  // The account's own shell would read its start-up files.
  const env = { ...site.env, SHELL: '/bin/sh' };
  me.write('grid.json', JSON.stringify({ sites: [{ price: 1, ...site, env }] }));
  const serve = () => me.serve('--grid', 'grid.json');
  const broker = await serve();
  const token = readFileSync(`${me.home}/token`, 'utf8').trim();
  const client = new Client({ url: broker.url, token });
  const state = (id = '1') => expect.poll(async () => (await client.job(id)).state);
  return { ...me, serve, broker, client, state };
}

const gone = (pid) => expect.poll(() => isAlive(pid)).toBe(false);

/** What holds at every kind of site. `answer` is what the site makes of `question`. */
function worksAt(site, question, answer) {
  test('is a terminal with job control, which outlasts its broker and gives its status', async () => {
    const me = await userAt(site());
    const flags = ['--cpus', '2', '--gpus', '1'];
    const terminal = await inTerminal(me, ['shell', ...flags], { TERM: 'vt220' });
    await terminal.shows('job 1 is running at');
    terminal.type(`echo "has $GRIDLARK_CPUS $CUDA_VISIBLE_DEVICES $TERM $PWD ${question}."\r`);
    await terminal.shows(`has 2 0 vt220 ${me.directory} ${answer}.`);
    expect(terminal.isRestored()).toBe(false);
    expect(await me.client.job('1')).toMatchObject({ name: 'shell', state: 'running', cpus: 2 });

    terminal.type(
      'stty size; until [ "$(stty size)" = "41 132" ]; do sleep 0.05; done; echo $((6 * 7))x\r',
    );
    await terminal.shows('30 100');
    terminal.resize(41, 132);
    await terminal.shows('42x');

    terminal.type(`${SLEEPER}\r`);
    const stopped = await terminal.shows(SLEEPERS_ID);
    terminal.type(CTRL_Z);
    await terminal.shows('Stopped');
    terminal.type(`${SLEEPER.replace('sleeper', 'second')}\r`);
    const interrupted = await terminal.shows(/second=(\d+);/);
    terminal.type(CTRL_C);
    await gone(interrupted);
    expect(isAlive(stopped)).toBe(true);

    await me.broker.kill();
    terminal.type('echo "alone $((1 + 1))"\r');
    await terminal.shows('alone 2');
    await me.serve();
    terminal.type(`exec sh -c 'exit 7'\r`);
    expect(await terminal.status()).toBe(7);
    expect(terminal.isRestored()).toBe(true);
    await gone(stopped);
    await me.run('wait', '1');
    const job = await me.json('show', '1');
    expect(job).toMatchObject({ state: 'failed', exitCode: 7, attempt: 1 });
    expect(job.cost).toBeGreaterThan(0);
  });

  test('passes piped bytes unchanged, and keeps the two outputs apart', async () => {
    const me = await userAt(site());
    const bytes = Buffer.from(Array.from({ length: 1.5e6 }, (_, index) => (index * 7) % 256));
    me.write('in', bytes);
    const { status, stderr } = await me.shell(
      `gridlark shell -- sh -c 'cat; echo "$0" >&2' '$(odd) word' <in >out`,
    );
    expect(status, stderr).toBe(0);
    expect(stderr).toContain('$(odd) word\n');
    expect(readFileSync(me.path('out')).equals(bytes)).toBe(true);
    await me.state().toBe('completed');
  });

  test('ends with all that it started when it is cancelled', async () => {
    const me = await userAt(site());
    const terminal = await inTerminal(me, ['shell']);
    await terminal.shows('job 1 is running at');
    terminal.type(`printf '\\033[?1049h'; nohup ${SLEEPER} </dev/null 2>&1 | cat &\r`);
    const sleeper = await terminal.shows(SLEEPERS_ID);
    await me.ok('cancel', '1');
    expect(await terminal.status()).not.toBe(0);
    expect(terminal.screen()).toMatch(/job 1 (ended \(cancelled\)|was stopped)/);
    expect(terminal.screen()).toContain('\x1b[?1049l');
    expect(terminal.isRestored()).toBe(true);
    await gone(sleeper);
    await me.state().toBe('cancelled');
  });

  test('ends, and restores the terminal, when its client is killed', async () => {
    const me = await userAt(site());
    const terminal = await inTerminal(me, ['shell']);
    await terminal.shows('job 1 is running at');
    terminal.type(`${SLEEPER}\r`);
    const sleeper = await terminal.shows(SLEEPERS_ID);
    process.kill(terminal.pid, 'SIGKILL');
    await gone(sleeper);
    // The job's own end races with the cancel.
    await me.state().toMatch(/cancelled|failed/);
    await expect.poll(terminal.isRestored).toBe(true);
    expect(await me.client.job('1')).toMatchObject({ attempt: 1, requeue: false });
  });
}

test('a shell runs piped commands, and gives their status', async () => {
  const me = await userAt(HERE);
  const result = await me.shell(`echo 'echo "job $GRIDLARK_JOB_ID"; exit 3' | gridlark shell`);
  expect(result).toMatchObject({ status: 3, stdout: 'job 1\n' });
  await me.state().toBe('failed');
  expectRefusal(await me.run('retry', '1'), 'job 1 was a shell');
});

describe('a shell on this machine', { tags: 'slow' }, () => {
  worksAt(() => ({ ...HERE, setup: 'export MADE=ready' }), '$MADE', 'ready');

  test('says why it waits, and leaves the queue on Ctrl-C or with its client', async () => {
    const me = await userAt(HERE);
    await me.submit(until('go'), '--cpus', '2', '--time', '1h');
    await me.state().toBe('running');
    const interrupted = await inTerminal(me, ['shell']);
    await interrupted.shows(/job 2 is waiting: .+ It should start at .*\d/);
    interrupted.type(CTRL_C);
    expect(await interrupted.status()).toBe(130);
    await me.state('2').toBe('cancelled');

    const killed = await inTerminal(me, ['shell']);
    await killed.shows('job 3 is waiting');
    process.kill(killed.pid, 'SIGKILL');
    await me.state('3').toBe('cancelled');

    const patient = await inTerminal(me, ['shell', '--', 'tty']);
    await patient.shows('job 4 is waiting');
    await me.broker.kill();
    await me.serve();
    me.write('go');
    await patient.shows('/dev/pts/');
    expect(await patient.status()).toBe(0);
  });

  test('ends when its terminal is closed', async () => {
    const me = await userAt(HERE);
    const terminal = await inTerminal(me, ['shell', '--', 'sh', '-c', SLEEPER]);
    const sleeper = await terminal.shows(SLEEPERS_ID);
    await terminal.close();
    await gone(sleeper);
    await gone(terminal.pid);
    await me.state().toMatch(/cancelled|failed/);
  });

  test('ends at its limit, and says so', async () => {
    const me = await userAt(HERE);
    const terminal = await inTerminal(me, ['shell', '--time', '1s']);
    expect(await terminal.status()).not.toBe(0);
    expect(terminal.screen()).toContain('stopped at its limit of 1s');
    expect(terminal.isRestored()).toBe(true);
  });

  test('ends when the reader of its output has gone', async () => {
    const me = await userAt(HERE);
    expect((await me.shell('gridlark shell -- yes </dev/null | head -n 1')).stdout).toBe('y\n');
    await me.state().toMatch(/cancelled|failed/);
  });

  test('names a missing command, and a missing Perl', async () => {
    const me = await userAt(HERE);
    expect(await me.run('shell', '--', 'no-such-program')).toMatchObject({
      status: 127,
      stderr: expect.stringContaining('command not found: no-such-program'),
    });
    mkdirSync(me.path('bin'));
    symlinkSync(findProgram('sh'), me.path('bin/sh'));
    const { status, stderr } = await me.start(['shell'], { PATH: me.path('bin') }).done;
    expect(status).toBe(1);
    expect(stderr).toContain('a shell needs Perl at its site');
  });

  test('starts its command only for the client that has the key', async () => {
    const me = await userAt(HERE);
    const key = me.directory;
    const keyDigest = createHash('sha256').update(key).digest('hex');
    const command = ['sh', '-c', 'echo ran >ran'];
    await me.client.submit({ command, directory: me.directory, terminal: { keyDigest } });
    const directory = `/tmp/gridlark-shell-${keyDigest.slice(0, 24)}`;
    async function attach(offered) {
      let socket;
      // The socket's file appears just before the job listens.
      const connected = () => once((socket = connect(`${directory}/socket`)), 'connect');
      await expect.poll(connected).toEqual([]);
      socket.write(`k ${Buffer.from(offered).toString('hex')}\ns \n`);
      return socket;
    }
    expect(await text(await attach('wrong'))).toBe('');
    expect(statSync(directory).mode & 0o777).toBe(0o700);
    expect(existsSync(me.path('ran'))).toBe(false);
    const socket = await attach(key);
    expect(await firstLine(me.path('ran'))).toBe('ran');
    expect(existsSync(directory)).toBe(false);
    socket.destroy();
  });

  test('is refused to a member, through GRIDLARK_URL, and at a partner', async () => {
    const { owner, reach } = await partner();
    const token = readFileSync(reach.tokenFile, 'utf8').trim();
    const me = user();
    const remotely = { GRIDLARK_URL: reach.url, GRIDLARK_TOKEN: token };
    expectRefusal(await me.start(['shell'], remotely).done, 'through GRIDLARK_URL');
    const asMember = await owner.start(['shell'], { GRIDLARK_TOKEN: token }).done;
    expectRefusal(asMember, "only the broker's owner may open a shell", 1);

    const peer = { name: 'friend', kind: 'peer', ...reach };
    me.write('grid.json', JSON.stringify({ sites: [peer] }));
    await me.serve('--grid', 'grid.json');
    await expect.poll(async () => (await me.json('sites'))[0].pools).toHaveLength(1);
    expectRefusal(await me.run('shell'), 'a shell does not go to a partner');
    expect([await me.json('jobs'), await owner.json('jobs')]).toEqual([[], []]);
  });
});

describeWith(['sshd'], 'a shell at an SSH site', () => {
  let server;
  beforeAll(async () => void (server = await sshd()));
  afterAll(() => server?.close());
  const site = () => ({
    name: 'far',
    kind: 'ssh',
    reportEvery: '1s',
    pools: POOLS,
    ...server.reach,
  });

  worksAt(site, '${SSH_CONNECTION:+over ssh}', 'over ssh');

  test("starts in the account's home if the site does not see the directory", async () => {
    const me = await userAt({ ...site(), shares: [] });
    expect(await me.shell('echo pwd | gridlark shell')).toMatchObject({
      status: 0,
      stdout: `${server.home}\n`,
      stderr: expect.stringContaining(`far does not see ${me.directory}`),
    });
  });

  test('ends when the connection breaks', async () => {
    const me = await userAt(site());
    const terminal = await inTerminal(me, ['shell', '--', 'sh', '-c', SLEEPER]);
    const sleeper = await terminal.shows(SLEEPERS_ID);
    server.drop();
    expect(await terminal.status()).toBe(1);
    expect(terminal.screen()).toContain('lost the connection to job 1');
    expect(terminal.isRestored()).toBe(true);
    await gone(sleeper);
  });
});

describeWith(['slurm', 'sshd'], 'a shell at a Slurm site', () => {
  let lab, server;
  beforeAll(async () => {
    [lab, server] = await Promise.all([slurmLab(1, { cpus: 2, gpu: true }), sshd()]);
  }, 120_000);
  afterAll(() => Promise.all([lab?.close(), server?.close()]), 60_000);
  const site = () => ({
    name: 'campus',
    kind: 'slurm',
    reportEvery: '1s',
    env: lab.clusters[0].env,
  });

  worksAt(() => ({ ...site(), ...server.reach }), '$SLURMD_NODENAME', 'c1-n1');

  test("leaves all of the allocation to the user's own steps, with Slurm on this machine", async () => {
    const me = await userAt({ ...site(), workdir: 'work' });
    const result = await me.shell(
      `echo 'srun -c 2 printenv SLURMD_NODENAME' | gridlark shell --cpus 2 --memory 1G`,
    );
    expect(result).toMatchObject({ status: 0, stdout: 'c1-n1\n' });
    await me.state().toBe('completed');
  });
});
