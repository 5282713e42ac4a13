import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { Client } from '../src/api/client.ts';
import { expectRefusal, user } from './support/cli.ts';
import { proxyTo } from './support/proxy.ts';

const GRID =
  'sites: [{ name: lab, allow: ada, price: 3600, pools: [{ name: one, cpus: 1, speed: 2 }] }]';

async function served(policy = 'fcfs') {
  const me = user();
  me.write('grid.yaml', GRID);
  const { url } = await me.serve('--grid', 'grid.yaml', '--policy', policy);
  const owner = readFileSync(join(me.home, 'token'), 'utf8').trim();
  const ada = (await me.ok('member', 'add', 'ada')).trim();
  const call = (path, token, body = undefined) =>
    fetch(url + path, {
      method: body ? 'POST' : 'GET',
      headers: {
        authorization: `Bearer ${token}`,
        ...(body && { 'content-type': 'application/json' }),
      },
      body: body && JSON.stringify(body),
    });
  return { ...me, url, owner, ada, call };
}

test(
  'the export has what ran, defuses formulas, and can be replayed',
  { tags: 'slow' },
  async () => {
    const { submit, ok, run, json, path, call, ada } = await served();
    await submit(
      'sleep 0.2',
      '--array',
      '1-2',
      '--name',
      '=cmd(),"x"\ny',
      '--time',
      '1m',
      '--deadline',
      '1h',
    );
    await submit('false', '--after', '1');
    await submit('true', '--after', '2');
    await run('wait', '--all');
    await ok('export', '--out', 'history.csv');

    const rows = parse(readFileSync(path('history.csv')), { columns: true });
    expect(rows).toMatchObject([
      { id: '1.1', submit: '0', limit: '60', name: `'=cmd(),"x"\ny` },
      { id: '1.2' },
      { id: '2', limit: '', after: '1.1 1.2' },
    ]);
    const { startedAt, finishedAt } = await json('show', '1.1');
    expect(rows[0].runtime * 1000).toBeCloseTo(
      2 * (Date.parse(finishedAt) - Date.parse(startedAt)),
    );
    await ok('simulate', 'history.csv', '--out', 'replay');
    expect(JSON.parse(readFileSync(path('replay/summary.json'), 'utf8'))).toMatchObject({
      completed: 3,
      skipped: 0,
    });
    expect(parse(await (await call('/api/v1/history', ada)).text(), { columns: true })).toEqual([]);
  },
);

test(
  'an export that breaks off fails and leaves the old file, and a whole one replaces it',
  { tags: 'slow' },
  async () => {
    const { submit, ok, start, write, path, directory, url, owner: token } = await served();
    await submit('true', '--array', '1-3', '--wait');
    write('kept.csv', 'old');
    chmodSync(path('kept.csv'), 0o660);
    symlinkSync('kept.csv', path('link.csv'));
    const before = readdirSync(directory);
    const proxy = await proxyTo(url, (answer, outgoing) =>
      answer.once('data', (text) => {
        outgoing.writeHead(200, answer.headers);
        outgoing.write(text.subarray(0, text.indexOf('\n') + 1), () => outgoing.socket.end());
      }),
    );
    const broken = (...flags) =>
      start(['export', ...flags], { GRIDLARK_URL: proxy.url, GRIDLARK_TOKEN: token }).done;
    expectRefusal(await broken('--out', 'link.csv'), 'broke off', 1);
    expect(await broken()).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('broke off'),
    });
    await expect(new Client({ url: proxy.url, token }).history()).rejects.toThrow('ECONNRESET');
    expect([readFileSync(path('kept.csv'), 'utf8'), readdirSync(directory)]).toEqual([
      'old',
      before,
    ]);

    await ok('export', '--out', 'link.csv');
    const csv = await new Client({ url, token }).history();
    expect(parse(csv)).toHaveLength(4);
    expect([readFileSync(path('kept.csv'), 'utf8'), await ok('export')]).toEqual([csv, csv]);
    expect(statSync(path('kept.csv')).mode & 0o777).toBe(0o660);
  },
);

test(
  'a replay with one more pool shortens the waits, and bad questions get reasons',
  { tags: 'slow' },
  async () => {
    const { submit, call, owner, ada } = await served();
    const ask = async (body, token = owner) => (await call('/api/v1/what-if', token, body)).json();
    expect((await ask({})).message).toContain('nothing to replay');
    await submit('sleep 0.2', '--array', '1-3', '--wait');

    const answer = await ask({ policy: 'easy', extraPool: { site: 'lab', cpus: 2 } });
    expect(answer).toMatchObject({
      recorded: { jobs: 3, policy: 'fcfs' },
      replayed: { jobs: 3, policy: 'fcfs' },
      changed: { jobs: 3, policy: 'easy', maxWait: 0 },
      caveats: [expect.stringContaining('3 jobs had no limit')],
    });
    expect(answer.replayed.maxWait).toBeGreaterThanOrEqual(0.4);
    expect(await ask({ policy: './mine.js' })).toMatchObject({ code: 'bad-input' });
    expect((await ask({ extraPool: { site: 'lub', cpus: 1 } })).message).toContain('"lab"');
    expect(await ask({}, ada)).toMatchObject({ code: 'forbidden' });
  },
);

test("metrics count the caller's jobs, and health needs no token", async () => {
  const { submit, ok, call, owner, ada } = await served('auto');
  await submit('true', '--wait', '--time', '1m', '--deadline', '1h');
  await ok('drain', 'lab');
  await submit('true', '--array', '1-2');
  const linesFor = async (token) => (await (await call('/metrics', token)).text()).split('\n');
  expect(await linesFor(owner)).toEqual(
    expect.arrayContaining([
      'gridlark_jobs{state="completed"} 1',
      'gridlark_jobs{state="queued"} 2',
      'gridlark_promises{kind="firm",outcome="kept"} 1',
      'gridlark_site_draining{site="lab"} 1',
      'gridlark_pool_cpus{site="lab",pool="one"} 1',
    ]),
  );
  expect(await linesFor(ada)).toContain('gridlark_jobs{state="queued"} 0');
  expect([(await call('/metrics', 'none')).status, (await call('/health', 'none')).status]).toEqual(
    [401, 200],
  );
});
