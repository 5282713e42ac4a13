import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Client } from '../src/api/client.ts';
import { expectRefusal, user } from './support/cli.ts';
import { dropAnswer, proxyTo } from './support/proxy.ts';

const command = ['true'];

/** A broker behind a proxy. `spoil` gets the answer to each submission, and `spoilOther` the rest. */
async function proxied(spoil, spoilOther = () => false) {
  const me = user();
  const broker = await me.serve('--cpus', '2');
  const token = readFileSync(join(me.home, 'token'), 'utf8').trim();
  let submissions = 0;
  const proxy = await proxyTo(broker.url, (answer, outgoing, { method }) =>
    method === 'POST' ? spoil(answer, outgoing, submissions++) : spoilOther(answer, outgoing),
  );
  return {
    ...me,
    broker,
    proxy,
    token,
    client: new Client({ url: proxy.url, token }),
    through: (...args) => me.start(args, { GRIDLARK_URL: proxy.url, GRIDLARK_TOKEN: token }).done,
    ids: async () => (await me.json('jobs')).map(({ id }) => id),
  };
}

test('a job whose answer is dropped, cut short or replaced by a proxy is queued once', async () => {
  const cutShort = (answer, outgoing) =>
    outgoing.writeHead(201, answer.headers).write('{', () => outgoing.destroy()) || true;
  const badGateway = (_, outgoing) => outgoing.writeHead(502).end('<html>');
  const ways = [dropAnswer, cutShort, badGateway];
  const { client, ids } = await proxied((answer, outgoing, n) => ways[n]?.(answer, outgoing));
  expect((await client.submit({ command })).id).toBe('1');
  expect((await client.submit({ command })).id).toBe('2');
  expect(await ids()).toEqual(['1', '2']);
});

test(
  'submit asks again through a restart, and snakemake does not run a failed job again',
  { tags: 'slow' },
  async () => {
    const me = await proxied((answer, outgoing, n) => {
      if (n === 0) {
        const restarted = me.broker.kill().then(() => me.serve('--cpus', '2'));
        return restarted.then(({ url }) => ((me.proxy.target = url), outgoing.destroy()));
      }
      return n === 2 && me.run('wait', '2').then(() => outgoing.destroy());
    });
    expect(await me.through('submit', '--parsable', '--', 'true')).toEqual({
      status: 0,
      stdout: '1\n',
      stderr: expect.stringContaining('asking again'),
    });
    me.write('job.sh', 'exit 1');
    expect((await me.through('snakemake', 'submit', 'job.sh')).stdout).toBe('2\n');
    expect(await me.json('jobs')).toMatchObject([{ id: '1' }, { state: 'failed', attempt: 1 }]);
  },
);

test(
  'a client that gives up says that the job may have been queued, with the key that finds it',
  { tags: 'slow' },
  async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => vi.useRealTimers());
    const { client, run, directory, ids } = await proxied((answer, outgoing) => {
      vi.advanceTimersByTime(40_000);
      return dropAnswer(answer, outgoing);
    });
    const { code, message } = await client.submit({ command, directory }).catch((error) => error);
    expect([code, message]).toEqual([
      'unreachable',
      expect.stringContaining('may have been queued'),
    ]);

    const again = (...words) =>
      run('submit', '--idempotency-key', message.split(' ').at(-1), ...words);
    expect(await again('--parsable', '--', 'true')).toEqual({
      status: 0,
      stdout: '1\n',
      stderr: expect.stringContaining('nothing new was queued'),
    });
    expectRefusal(await again('--', 'false'), 'used for job 1', 1);
    expectRefusal(await run('submit', '--idempotency-key', 'a\nb', '--', 'true'), 'visible ASCII');
    expect(await ids()).toEqual(['1']);
    expect((await run('submit', '--idempotency-key', 'new', '--', 'true')).stderr).toBe('');
  },
);

test(
  'a request is not repeated to a broker that ignores keys, nor if it never left',
  { tags: 'slow' },
  async () => {
    const withoutKeys = (_, outgoing) => outgoing.end('{"paths":{}}');
    const { client, proxy, broker, token } = await proxied(dropAnswer, withoutKeys);
    await expect(client.submit({ command })).rejects.toThrow(/may have been queued.*too old/);
    expect(proxy.requests.map(({ method }) => method)).toEqual(['POST', 'GET']);

    await broker.kill();
    const direct = new Client({ url: broker.url, token });
    await expect(direct.submit({ command })).rejects.toThrow(/^no broker answers/);
  },
);

test(
  'long lists come whole and in order, and wait reads only the jobs that fell short',
  { tags: 'slow' },
  async () => {
    const { submit, ok, run, client, through, proxy } = await proxied(() => false);
    expect([await ok('jobs', '--json'), await ok('jobs')]).toEqual([
      '[]\n',
      expect.stringMatching(/^ID .* NAME\n$/),
    ]);
    await submit('true', '--array', '1-2', '--wait');
    await run('submit', '--wait', '--', 'false');
    await ok('drain', 'local');
    await submit('true', '--array', '1-2100', '--name', '"é,{"id":"');
    expect(await ok('cancel', '3')).toBe(
      'Cancelled 2,100 jobs: 3.1, 3.2, 3.3, 3.4, 3.5, and 2095 more\n',
    );
    await ok('resume', 'local');
    await submit('exit 1');

    const { status, stderr } = await through('wait', '--all');
    const lists = proxy.requests
      .filter(({ url }) => !url.includes('/risks'))
      .map(({ url }) => new URLSearchParams(url.split('?')[1]));
    const isNarrow = (query) => query.has('state') || query.has('unfinished') || query.has('id');
    expect(lists.filter((query) => !isNarrow(query))).toEqual([]);
    const jobs = await client.jobs();
    const ids = jobs.map(({ id }) => id);
    const named = (text) => [...text.matchAll(/^gridlark: job (\S+)/gm)].map(([, id]) => id);
    expect([status, named(stderr)]).toEqual([1, ids.slice(2)]);
    expect(named((await run('wait', '1', '3')).stderr)).toEqual(ids.slice(3, -1));

    expect(await ok('jobs', '--json')).toBe(`${JSON.stringify(jobs, null, 2)}\n`);
    const lines = (await ok('jobs')).trimEnd().split('\n');
    expect(lines.map((line) => line.split(' ')[0])).toEqual(['ID', ...ids]);
  },
);

test(
  'sites, jobs, show and wait say what holds a job up, and cancel waits at a faulty site',
  { tags: 'slow' },
  async () => {
    const { serve, submit, ok, run, json, start, write } = user();
    const setup = '[ ! -e broken ] || { echo no such module >&2; exit 1; }';
    write(
      'grid.yaml',
      JSON.stringify({ sites: [{ name: 'lab', setup, pools: [{ name: 'p', cpus: 2 }] }] }),
    );
    await serve('--grid', 'grid.yaml');
    // It takes longer to stop than `cancel` takes to ask about its site.
    const slow = await submit('trap "sleep 2; exit" TERM; echo begun; sleep 600 & wait');
    await expect.poll(() => ok('logs', slow)).toContain('begun');
    write('broken');
    const held = await submit('true');
    const waiting = start(['wait', held]);
    const why = /job 2 is still queued: .*no such module/;
    await expect.poll(() => waiting.output.stderr).toMatch(why);

    expect(await run('sites')).toMatchObject({
      stdout: expect.stringMatching(/lab +local +faulty/),
      stderr: expect.stringMatching(/lab: .*no such module/),
    });
    expect((await run('jobs')).stderr).toMatch(why);
    expect(await ok('show', held)).toMatch(/State +queued \(.*no such module/);
    expect((await run('cancel', slow, held)).stderr).toBe('');
    expect((await json('show', slow)).state).toBe('cancelled');
    expect((await waiting.done).stderr.trimEnd().split('\n')).toEqual([
      expect.stringMatching(why),
      expect.stringContaining('cancelled on request'),
    ]);
  },
);
