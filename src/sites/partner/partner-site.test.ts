import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { user } from '../../../test/support/cli.ts';
import { mockPartner, partner } from '../../../test/support/partner.ts';
import { firstLine, lines, until } from '../../../test/support/processes.ts';
import { smallDisk } from '../../../test/support/site-disks.ts';
import { openSite, sleepFor } from '../../../test/support/site-harness.ts';
import { PartnerSite } from './partner-site.ts';

const needs = { cpus: 1, nodes: 1, memoryBytes: 0, gpus: 0, features: [] };

function open(reach) {
  const opened = openSite(
    (options, listener) => new PartnerSite({ name: 's', pools: [], reach }, options, listener),
  );
  const troubled = (text) => expect.poll(() => opened.heard.troubles.at(-1)).toContain(text);
  return { ...opened, troubled };
}

describe('with a real partner', () => {
  test('a token and a certificate can be put right while the site is open', async () => {
    const owner = user();
    const request =
      'req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem';
    execFileSync('openssl', request.split(' '), { cwd: owner.directory, stdio: 'ignore' });
    const { reach } = await partner({
      owner,
      flags: ['--tls-cert', 'cert.pem', '--tls-key', 'key.pem'],
    });
    await open(reach).troubled('name its certificate in "caFile"');

    const tokenFile = owner.path('later.token');
    const { troubled, start, ended } = open({
      ...reach,
      tokenFile,
      caFile: owner.path('cert.pem'),
    });
    start('t', 'exit 255');
    await troubled(`${tokenFile} (ENOENT); ask the partner's owner`);
    writeFileSync(tokenFile, 'wrong');
    await troubled('refuses the token');
    copyFileSync(reach.tokenFile, tokenFile);
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 255 });
  });

  test('its report lists our jobs there, from their sending to their end', async () => {
    const { reach } = await partner();
    const { start, heard, nextReport, ended, path } = open(reach);
    const [pool] = Object.keys((await nextReport()).queues);
    start('first', until('go'), { pool, needs: { cpus: 4 }, limitMs: 60_000 });
    await expect.poll(() => heard.begins.has('first')).toBe(true);
    start('second', 'true', { pool });
    await expect.poll(() => heard.pending.has('second')).toBe(true);
    expect((await nextReport()).queues[pool]).toMatchObject({
      hidesOthers: true,
      jobs: [
        { id: 'first', user: '', cpus: 4, limitMs: 60_000, startMs: expect.any(Number) },
        { id: 'second', submitMs: expect.any(Number), startMs: undefined },
      ],
    });
    writeFileSync(path('go'), '');
    await ended('second');
    expect((await nextReport()).queues[pool].jobs).toEqual([]);
    const listed = heard.reports.flatMap(({ queues }) => queues[pool].jobs);
    expect(listed.filter(({ endMs }) => endMs).map(({ id }) => id)).toEqual(['first', 'second']);
  });

  test('a refusal, a limit, a withdrawal and a cancel there each come back as what they are', async () => {
    const { reach, owner } = await partner();
    const { site, start, ended, heard, path } = open(reach);
    start('huge', 'true', { needs: { cpus: 5 } });
    start('limited', until('never'), { limitMs: 200 });
    expect(await ended('huge')).toEqual({
      how: 'refused',
      detail: expect.stringMatching(/refused.*fits no pool/),
    });
    expect(await ended('limited')).toMatchObject({ how: 'limit' });

    start('wide', `echo $HOME > began; ${until('never')}`, { needs: { cpus: 4 } });
    start('waiting', 'touch ran');
    await expect.poll(() => heard.pending.get('waiting')).toBe('waiting for room');
    expect(await firstLine(path('began'))).toBe(process.env.HOME);
    for (const tag of ['wide', 'waiting']) site.withdraw(tag);
    expect(await ended('waiting')).toEqual({ how: 'unstarted' });
    await owner.ok('cancel', '2');
    expect(await ended('wide')).toMatchObject({
      how: 'lost',
      detail: 'it was cancelled at the partner',
    });
    expect(existsSync(path('ran'))).toBe(false);
  });

  test("a job that the partner's site cannot start is taken back, as a fault or a refusal", async () => {
    const setup = '[ -z "$BREAK" ] || { echo no such module >&2; false; }';
    const { reach, owner } = await partner({
      sites: [{ name: 'lab', allow: ['sender'], setup, pools: [{ name: 'main', cpus: 1 }] }],
    });
    const { start, ended, path } = open(reach);
    start('nowhere', 'true', { directory: path('gone') });
    const saying = (how, words) => ({ how, detail: expect.stringContaining(words) });
    expect(await ended('nowhere')).toEqual(saying('refused', 'gone does not exist'));
    start('t', 'true', { environment: { BREAK: 'yes' } });
    expect(await ended('t')).toEqual(saying('site-fault', 'no such module'));
    expect((await owner.json('jobs')).map(({ state }) => state)).toContain('cancelled');
  });

  test('a partner whose disk is full has a fault', { tags: 'slow' }, async (context) => {
    const disk = smallDisk(context, '4m');
    const { reach } = await partner({ owner: user({ home: join(disk, 'home') }) });
    const { start, ended, nextReport, path, directory } = open(reach);
    await nextReport();
    expect(() => writeFileSync(join(disk, 'filler'), Buffer.alloc(2 ** 22))).toThrow('ENOSPC');
    writeFileSync(path('in'), 'text');
    start('inputs', 'true', { files: { inputs: [{ directory, path: 'in' }], outputs: [] } });
    start('plain', 'true');
    const full = { how: 'site-fault', detail: expect.stringContaining('the partner has no room') };
    expect(await Promise.all(['inputs', 'plain'].map(ended))).toEqual([full, full]);
  });

  test(
    'a job outlives a restart of the partner, and its files are removed at the last',
    { tags: 'slow' },
    async () => {
      const { reach, owner, kill, revive } = await partner();
      const { site, start, ended, troubled, path, directory } = open(reach);
      const contents = Buffer.alloc(30_000_000, 'abcdefg');
      writeFileSync(path('in'), contents);
      const files = { inputs: [{ directory, path: 'in' }], outputs: ['out'] };
      start('t', `echo one; echo x >> ${path('runs')}; ${until(path('go'))}; cp in out; echo two`, {
        files,
      });
      await expect
        .poll(async () => (await site.fetchLogs('t'), lines(path('t.out'))))
        .toEqual(['one']);
      await kill();
      await troubled('cannot reach');
      writeFileSync(path('go'), '');
      await revive();
      expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
      expect([lines(path('runs')), lines(path('t.out'))]).toEqual([['x'], ['one', 'two']]);
      expect(readFileSync(path('out')).equals(contents)).toBe(true);
      await site.forget('t');
      const left = () => readdirSync(join(owner.home, 'forwarded'), { recursive: true });
      await expect.poll(left).toEqual(['transit']);
    },
  );

  test('a refusal is heard in the middle of a large upload', async () => {
    const { reach } = await partner({
      sites: [{ name: 'lab', pools: [{ name: 'main', cpus: 1 }] }],
    });
    const { start, ended, path, directory, heard } = open(reach);
    writeFileSync(path('in'), Buffer.alloc(30_000_000));
    start('t', 'true', { files: { inputs: [{ directory, path: 'in' }], outputs: [] } });
    const detail = expect.stringContaining('none of its sites is open to sender');
    expect(await ended('t')).toEqual({ how: 'site-fault', detail });
    expect(heard.troubles).toEqual([]);
  });
});

describe('with a partner that misbehaves', () => {
  const pool = { name: 'lab/main', cpus: 1, queue: { idleCpus: 1, waitsMs: [] } };
  const report = { load: 0, price: 0, seesProbe: true, pools: [pool] };
  const withPools = (...pools) => ({ news: [], report: { ...report, pools } });

  const mock = async (routes) =>
    open(await mockPartner({ contacts: () => withPools(pool), log: () => '', ...routes }));

  test.each([
    ['a page', '<html>', "not a Gridlark broker's"],
    ['negative CPUs', withPools({ ...pool, cpus: -1 }), 'report.pools.0.cpus'],
    ['one name twice', withPools(pool, pool), 'two pools have one name'],
    ['an escape in a name', withPools({ ...pool, name: 'a/\u001b[2J' }), 'report.pools.0.name'],
    ['no report', { news: [] }, 'leaves out'],
    ['no end of text', ' '.repeat(2 ** 24 + 1), 'longer than 16M'],
  ])('an answer with %s is trouble', async (_, answer, problem) => {
    const { troubled, heard } = await mock({ contacts: () => answer });
    await troubled(problem);
    expect(heard.reports).toEqual([]);
  });

  test('an offer that makes no sense is none, and is trouble at once', async () => {
    const offer = { score: 1, startInMs: 0, finishInMs: 1, price: -1 };
    const { site, heard, nextReport } = await mock({ offers: () => ({ offer }) });
    await nextReport();
    expect(await site.offer({ needs })).toBeUndefined();
    expect(heard.troubles).toEqual([expect.stringContaining('offer.price')]);
  });

  test('an offer that is slow is none, and is no trouble', async () => {
    const offer = { score: 1, startInMs: 0, finishInMs: 1, price: 0 };
    const answers = [undefined, { offer }];
    const { site, heard, nextReport } = await mock({ offers: () => answers.shift() });
    expect(await site.offer({ needs })).toBeUndefined();
    await nextReport();
    expect([await site.offer({ needs }), heard.troubles]).toEqual([offer, []]);
  });

  test('a full disk there is a fault of the site', async () => {
    const { start, ended, heard } = await mock({
      jobs(_, response) {
        response.statusCode = 500;
        return { code: 'failed', message: 'database or disk is full' };
      },
    });
    start('t', 'true');
    const detail = 'the partner has no room: database or disk is full';
    expect([await ended('t'), heard.troubles]).toEqual([{ how: 'site-fault', detail }, []]);
  });

  test('an answer that comes after a sleep is not believed', async () => {
    const end = { how: 'exited', exitCode: 0, ranMs: 12_000 };
    const sentMs = Date.now();
    const { start, ended } = await mock({
      jobs({ tag }) {
        sleepFor(600_000);
        return { tag, hasJob: true, startedAgoMs: 0 };
      },
      contacts: ({ follow }) => ({
        report,
        news: follow.map((tag) => ({ tag, hasJob: true, startedAgoMs: 600_000, end })),
      }),
    });
    start('t', 'true');
    const { startedMs, endedMs } = await ended('t');
    expect(startedMs - sentMs).toBeLessThan(300_000);
    expect(endedMs - startedMs).toBe(12_000);
  });

  test('its times stay within the possible, and its words reach no terminal', async () => {
    const end = { how: 'exited', exitCode: 1, ranMs: 1e12, detail: 'a\u001b[2Jb' };
    const { start, ended } = await mock({
      jobs: ({ tag }) => ({ tag, hasJob: true, startedAgoMs: 1e12, end }),
    });
    const before = Date.now();
    start('t', 'true');
    const { startedMs, endedMs, detail } = await ended('t');
    const times = [before, startedMs, endedMs, Date.now()];
    expect([times, detail]).toEqual([times.toSorted(), 'a [2Jb']);
  });

  test('a start whose answer is lost is sent again, and a job that is then disowned is lost', async () => {
    const sent = [];
    const { start, ended } = await mock({
      jobs: ({ tag }, response) =>
        sent.push(tag) === 1 ? void response.destroy() : { tag, hasJob: true },
      contacts: ({ follow }) => ({
        report,
        news: follow.map((tag) => ({ tag, hasJob: false, end: { how: 'unstarted' } })),
      }),
    });
    start('t', 'true');
    expect((await ended('t')).how).toBe('lost');
    expect(sent).toEqual(['t', 't']);
  });

  test('inputs for which there is no room yet are sent again', async () => {
    const answers = [{ wait: 'no room' }, {}];
    const { start, ended, heard, path, directory } = await mock({
      inputs: () => answers.shift(),
      jobs: ({ tag }) => ({ tag, hasJob: true, end: { how: 'exited', exitCode: 0 } }),
    });
    writeFileSync(path('in'), '');
    start('t', 'true', { files: { inputs: [{ directory, path: 'in' }], outputs: [] } });
    expect((await ended('t')).exitCode).toBe(0);
    expect([heard.pending.get('t'), answers]).toEqual(['no room', []]);
  });
});
