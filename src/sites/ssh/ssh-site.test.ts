import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { describeWith } from '../../../test/support/needs.ts';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { openSite, sleepFor } from '../../../test/support/site-harness.ts';
import { sshd } from '../../../test/support/sshd.ts';
import { connectInteractively } from '../shell/transports.ts';
import { SshSite } from './ssh-site.ts';

async function machine() {
  const server = await sshd();
  onTestFinished(() => server.close());
  const open = ({ pools = [], directory, ...reach } = {}) => {
    const spec = { name: 'box', pools, reach: { ...server.reach, ...reach } };
    return { spec, ...openSite((...args) => new SshSite(spec, args[0], args[1]), directory) };
  };
  return { server, open };
}

/** An `env` whose PATH begins with these scripts. */
function withPrograms(programs) {
  const bin = join(scratch(), 'bin');
  mkdirSync(bin);
  for (const [name, script] of Object.entries(programs))
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { PATH: `${bin}:/usr/bin:/bin` };
}

describeWith(['sshd'], 'a machine over ssh', () => {
  test('many jobs share one connection, which goes away after the broker', async () => {
    const { server, open } = await machine();
    const { site, start, ended, read, heard } = open();
    const tags = Array.from({ length: 30 }, (_, index) => `t${index}`);
    for (const tag of tags) start(tag, `echo ${tag}`);
    await Promise.all(tags.map(ended));
    expect(tags.map((tag) => read(`${tag}.out`).trim())).toEqual(tags);
    expect([server.connections(), heard.troubles]).toEqual([1, []]);
    expect(existsSync(join(server.home, '.gridlark/jobs'))).toBe(true);
    site.close();
    await expect.poll(server.open).toBe(0);
  });

  test('a connection that the user opened is used, and outlasts one that a broker opened', async () => {
    const { server, open } = await machine();
    const { site, spec, options, directory } = open();
    site.close();
    expect(await connectInteractively(spec, options.stateDirectory)).toBe(0);
    const [users, other] = [open({ directory }), open()];
    await Promise.all([users.nextReport(), other.nextReport()]);
    users.site.close();
    await other.nextReport();
    other.site.close();
    await expect.poll(server.open).toBe(1);
    await open({ directory }).nextReport();
    expect(server.connections()).toBe(2);
  });

  test('a refused login is not tried over and over, and "connect" ends the pause', async () => {
    const { server, open } = await machine();
    server.admit(false);
    const { heard, spec, options, nextReport } = open();
    await expect.poll(() => heard.troubles.length).toBeGreaterThan(3);
    expect(heard.troubles.at(-1)).toMatch(/Permission denied.*gridlark connect box/);
    expect(server.connections()).toBe(1);
    server.admit(true);
    expect(await connectInteractively(spec, options.stateDirectory)).toBe(0);
    await nextReport();
  });

  test('a job outlives a lost connection, and what was asked meanwhile is done after', async () => {
    const { server, open } = await machine();
    const { site, start, ended, path, read, heard } = open();
    start('t', `echo $$ >> runs; ${until('go')}; echo done`);
    const job = await firstLine(path('runs'));
    await server.stop();
    await expect.poll(() => heard.troubles.at(-1)).toContain('Connection refused');
    start('later', 'true');
    start('dropped', 'touch ran');
    site.stop('dropped');
    writeFileSync(path('go'), '');
    await expect.poll(() => isAlive(job)).toBe(false);
    expect(await ended('dropped')).toEqual({ how: 'unstarted' });
    expect(heard.ends).toHaveLength(1);

    await server.start();
    for (const tag of ['t', 'later']) expect(await ended(tag)).toMatchObject({ exitCode: 0 });
    expect([lines(path('runs')), read('t.out')]).toEqual([[job], 'done\n']);
    expect(existsSync(path('ran'))).toBe(false);
  });

  test('a reply that comes after a sleep is dropped, and the records are read afresh', async () => {
    const gate = scratch();
    // Holds a look just after it has read the records and the clock.
    const date = `/bin/date "$@"; cd ${gate}; ! rm hold 2>/dev/null || { echo yes > held; ${until('go')}; }`;
    const { start, ended, path, heard, nextReport } = (await machine()).open({
      env: withPrograms({ date }),
    });
    start('t', `echo $PPID > wrapper; ${until('go')}`);
    const wrapper = await firstLine(path('wrapper'));
    expect((await nextReport()).runTimesMs.has('t')).toBe(true);
    writeFileSync(join(gate, 'hold'), '');
    await firstLine(join(gate, 'held'));
    writeFileSync(path('go'), '');
    await expect.poll(() => isAlive(wrapper)).toBe(false);
    const reports = heard.reports.length;
    sleepFor(600_000);
    writeFileSync(join(gate, 'go'), '');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    await nextReport();
    expect(heard.reports.slice(reports).filter(({ runTimesMs }) => runTimesMs.size)).toEqual([]);
    expect(heard.troubles).toEqual([]);
  });

  test('a job that has lost its wrapper is killed', async () => {
    const { start, ended, path, nextReport } = (await machine()).open();
    start('t', `echo $PPID $$ > pids; ${until('never')}`);
    const [wrapper, job] = (await firstLine(path('pids'))).split(' ').map(Number);
    await nextReport();
    process.kill(wrapper, 'SIGKILL');
    await ended('t');
    await expect.poll(() => isAlive(job)).toBe(false);
  });

  test.each([
    [undefined, 'is not known'],
    ['user', 'has changed'],
  ])('a host key that is not the trusted one (%s) is refused', async (key, words) => {
    const { server, open } = await machine();
    server.trust(key);
    const { site, recover, heard } = open();
    recover('t');
    await site.caughtUp();
    expect(heard.troubles[0]).toMatch(new RegExp(`${words}.*gridlark connect box`));
    expect([heard.reports, heard.ends]).toEqual([[], []]);
  });

  test('a destination is never an option', async () => {
    const { heard } = (await machine()).open({ ssh: '-V' });
    await expect.poll(() => heard.troubles.length + heard.reports.length).toBeGreaterThan(0);
    expect(heard.troubles.join()).not.toContain('OpenSSH');
  });

  test("GPUs are found and shared out, and the machine's clock is not ours", async () => {
    const env = withPrograms({
      'nvidia-smi': 'printf "GPU %s\\n" 0 1 2',
      date: 'echo $(($(/bin/date +%s) + 86400)).N',
    });
    const pools = [
      { name: 'a', cpus: 1, gpus: 1 },
      { name: 'b', cpus: 1, gpus: 2 },
    ];
    const { start, ended, read, nextReport } = (await machine()).open({ env, pools });
    start('t', 'echo $CUDA_VISIBLE_DEVICES', { pool: 'b', gpuSlots: [0, 1] });
    expect(Math.abs((await ended('t')).endedMs - Date.now())).toBeLessThan(3_600_000);
    expect(read('t.out')).toBe('1,2\n');
    const [pool] = (await nextReport()).pools;
    expect(pool).toMatchObject({ name: 'box', gpus: 3 });
    expect(pool.memoryBytes).toBeGreaterThan(2 ** 26);
  });
});
