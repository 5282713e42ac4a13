import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { forged } from '../../../test/support/archives.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { createPolicy } from '../../create-policy.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../model/units.ts';
import { unpackOutputs } from '../../sites/files/unpack.ts';
import { probeIn } from '../access/probe.ts';
import { createServer } from '../http/server.ts';

const needs = { cpus: 1, nodes: 1, memoryBytes: 0, gpus: 0, features: [] };
const site = (name, more = {}) => ({
  name,
  allow: ['a', 'b'],
  pools: [{ name: 'p', cpus: 1 }],
  ...more,
});
const staged = (inputs, outputs = []) => ({ place: { inputs, outputs } });

const tar = (...entries) =>
  forged(...entries.map(({ size = 0, ...entry }) => ({ text: '\0'.repeat(size), ...entry })));

async function serve(sites = [site('lab')], create = undefined) {
  const world = fakeWorld();
  let server;
  async function boot() {
    const service = world.boot({ grid: { sites }, create });
    server = await createServer(world.broker, { token: 'own', version: '1', onFault() {} });
    return service;
  }
  const owner = await boot();
  async function member(name) {
    const { token } = await world.broker.members.add({ name });
    const call = (method, path, payload, headers) =>
      server.inject({
        method,
        url: `/api/v1/partner/${path}`,
        payload,
        headers: { authorization: `Bearer ${token}`, ...headers },
      });
    const post = async (path, body) => (await call('POST', path, body)).json();
    const contact = (more) =>
      post('contacts', { follow: [], withdraw: [], stop: [], forget: [], ...more });
    const job = { pool: 'lab/p', name: 'n', command: ['x'], environment: {}, needs };
    return {
      contact,
      news: async (tag, wish = 'follow') => (await contact({ [wish]: [tag] })).news[0],
      report: async (probePath = '') => (await contact({ report: { probePath } })).report,
      offer: async (more) => (await post('offers', { needs, ...more })).offer,
      start: (tag, more) => post('jobs', { ...job, tag, place: { directory: '/w' }, ...more }),
      get: (what, tag) => call('GET', `${what}?tag=${tag}`),
      upload: async (tag, archive) =>
        (
          await call('PUT', `inputs?tag=${tag}`, archive, { 'content-type': 'application/x-tar' })
        ).json(),
    };
  }
  const home = join(dirname(world.databasePath), 'forwarded');
  const kept = () =>
    (existsSync(home) ? readdirSync(home, { recursive: true }) : []).filter(
      (name) => name !== 'transit',
    );
  return { world, owner, boot, member, home, kept, a: await member('a') };
}

test("a forwarded job's GPU type and layout choose its pool, and what it holds there", async () => {
  const pools = ['v100', 'a100'].map((name) => ({ name, cpus: 4, gpus: 1, gpuType: name }));
  const { a, world } = await serve([site('lab', { pools })]);
  expect((await a.report()).pools).toMatchObject([{ gpuType: 'v100' }, { gpuType: 'a100' }]);
  const layout = { tasks: 1, mostNodes: 1, exclusive: true };
  const typed = { ...needs, gpus: 1, gpuType: 'a100', layout };
  await a.start('t', {
    pool: 'lab/a100',
    needs: typed,
    place: { directory: '/w', onItsNodes: true },
  });
  expect(world.launches).toMatchObject([{ pool: 'a100', needs: typed }]);
  expect((await a.report()).pools[1].queue.idleCpus).toBe(0);
});

test("the report has the caller's pools, but no partner's, and queues only where work is taken", async () => {
  const { a, owner, world, member } = await serve([
    site('lab', { price: 1, pools: [{ name: 'p', cpus: 3 }] }),
    site('x/y', { price: 2 }),
    site('private', { price: 9, allow: [] }),
    site('other', { kind: 'peer' }),
  ]);
  owner.setDrained('x/y', true);
  const command = ['x'];
  await owner.submit({ command, site: 'lab' });
  expect(await a.report()).toEqual({
    load: 0.25,
    price: 2,
    seesProbe: false,
    honoursNodes: true,
    pools: [
      { name: 'lab/p', cpus: 3, price: 1, queue: { idleCpus: 2, waitsMs: [0] } },
      { name: 'x%2Fy/p', cpus: 1, price: 2 },
    ],
  });
  await owner.submit({ command, site: 'lab', cpus: 3 });
  world.advance(MINUTE_MS);
  expect((await a.report()).pools[0].queue).toEqual({ idleCpus: 0, waitsMs: [MINUTE_MS, 0] });
  expect((await (await member('c')).report()).pools).toEqual([]);
});

test("only a probe is looked for, and only for those who may use the broker's account", async () => {
  const { a, member } = await serve([site('lab', { allow: ['a'] }), site('far', { kind: 'ssh' })]);
  const { probePath } = probeIn(scratch());
  expect((await a.report(probePath)).seesProbe).toBe(true);
  expect((await a.report(dirname(probePath))).seesProbe).toBe(false);
  expect((await a.report(join(scratch(), `probe-${'0'.repeat(32)}`))).seesProbe).toBe(false);
  expect((await (await member('b')).report(probePath)).seesProbe).toBe(false);
});

test('an offer is the quote and a score, and there is none for a job that fits nowhere', async () => {
  const { a, owner, member } = await serve([site('lab', { price: 3 })], () => createPolicy('auto'));
  const job = { limitMs: HOUR_MS, deadlineInMs: 1.5 * HOUR_MS };
  expect(await a.offer(job)).toMatchObject({ score: 0.5, startInMs: 0, price: 3, probability: 1 });
  await owner.submit({ command: ['x'], limitSeconds: 3600 });
  expect(await a.offer(job)).toEqual({
    pool: 'lab/p',
    score: 0.25,
    startInMs: HOUR_MS,
    finishInMs: 2 * HOUR_MS,
    price: 3,
  });
  expect(await a.offer({ needs: { ...needs, cpus: 2 } })).toBeUndefined();
  expect(await (await member('c')).offer(job)).toBeUndefined();
});

test("a job goes to its pool's site with its limit, once, and is its sender's alone", async () => {
  const slow = site('slow', { pools: [{ name: 'p', cpus: 2, speed: 0.5 }] });
  const { a, world, member, owner } = await serve([site('lab'), slow]);
  const job = { pool: 'slow/p', limitMs: HOUR_MS, environment: { A: 'b' } };
  for (let times = 0; times < 2; times++)
    expect(await a.start('t', job)).toEqual({ tag: 't', hasJob: true, startedAgoMs: 0 });
  expect(world.launches).toMatchObject([
    { site: 'slow', limitMs: HOUR_MS, environment: { A: 'b' } },
  ]);

  const b = await member('b');
  expect(await b.news('t', 'stop')).toMatchObject({ hasJob: false });
  expect((await b.get('log', 't')).statusCode).toBe(400);
  expect(world.stops).toEqual([]);

  world.end(0, { how: 'lost', detail: 'power cut' });
  expect((await a.news('t')).end).toEqual({ how: 'lost', detail: 'power cut' });
  await expect(owner.retry(['1'])).rejects.toThrow('retry it where it was submitted');
  expect(world.launches).toHaveLength(1);
});

test('a job keeps its priority and its deadline, and runs even if that cannot be met', async () => {
  const { a, owner } = await serve(undefined, () => createPolicy('auto'));
  await a.start('safe', { limitMs: HOUR_MS, priority: 80, deadlineInMs: 2 * HOUR_MS });
  await a.start('givenUp', { limitMs: HOUR_MS, deadlineInMs: MINUTE_MS });
  await a.start('overdue', { limitMs: HOUR_MS, deadlineInMs: -MINUTE_MS });
  expect(await owner.jobs()).toMatchObject([
    { state: 'running', priority: 80, promise: 'firm' },
    { state: 'queued', promise: null },
    { state: 'queued', promise: null },
  ]);
});

test('keys from a later release are ignored', async () => {
  const { a } = await serve();
  const later = { colour: 'red', needs: { ...needs, licences: 1 } };
  expect(await a.offer(later)).toMatchObject({ pool: 'lab/p' });
  expect(await a.start('t', later)).toMatchObject({ hasJob: true });
  expect((await a.contact({ follow: ['t'], ...later })).news).toHaveLength(1);
});

test.each(['follow', 'withdraw', 'stop'])('%s of an unseen tag bars it for good', async (wish) => {
  const { a, boot, world, kept } = await serve();
  const barred = { tag: 't', hasJob: false, end: { how: 'unstarted' } };
  expect(await a.news('t', wish)).toEqual(barred);
  await boot();
  await a.upload('t', tar({ path: 'in' }));
  expect(await a.start('t')).toEqual(barred);
  expect([world.launches, kept()]).toEqual([[], []]);
});

test("only a waiting job is withdrawn, and the owner's cancel is a loss", async () => {
  const { a, owner, world } = await serve();
  for (const tag of ['running', 'waiting', 'cancelled']) await a.start(tag);
  await owner.cancel(['3']);
  expect((await a.news('cancelled', 'withdraw')).end.how).toBe('lost');
  expect((await a.news('waiting', 'withdraw')).end).toEqual({ how: 'unstarted' });
  expect((await a.news('waiting')).end).toEqual({ how: 'unstarted' });
  expect((await a.news('running', 'withdraw')).end).toBeUndefined();
  expect(world.stops).toEqual([]);
  await a.news('running', 'stop');
  world.advance(700);
  world.end(0, { how: 'stopped', exitCode: 143 });
  world.advance(300);
  expect(await a.news('running')).toMatchObject({
    startedAgoMs: 1000,
    end: { how: 'stopped', exitCode: 143, ranMs: 700 },
  });
});

test('declared files are never in a directory that the caller names', async () => {
  const { a, world, home } = await serve();
  const both = { place: { directory: scratch(), inputs: [], outputs: ['out'] } };
  expect((await a.start('t', both)).code).toBe('bad-input');
  expect((await a.start('t', staged([], ['../up/out']))).message).toContain('outside');
  expect(existsSync(join(home, 'up'))).toBe(false);
  await a.start('../../t', staged([], ['out']));
  expect(world.launches.map(({ directory }) => dirname(directory))).toEqual([home]);
});

test.each([
  ['a path that climbs', tar({ path: '../out' }), 'not declared'],
  ['a link', tar({ path: 'l', type: 'SymbolicLink', linkpath: '..' }), 'is a link'],
  ['a second name', tar({ path: 'f' }, { path: 'l', type: 'Link', linkpath: 'f' }), 'is a link'],
  ['too much', tar({ path: 'f', size: 2 ** 21 }), 'larger than 1M'],
  ['too much, compressed', gzipSync(tar({ path: 'f', size: 2 ** 21 })), 'larger than 1M'],
  ['half an archive', tar({ path: 'f', size: 2048 }).subarray(0, 1024), 'cut short'],
  ['no archive', Buffer.alloc(2048, 'x'), 'cannot be unpacked'],
])('an upload with %s is refused, and leaves nothing', async (_, archive, message) => {
  const { a, kept } = await serve();
  expect(await a.upload('t', archive)).toEqual({
    code: 'bad-input',
    message: expect.stringContaining(message),
  });
  expect(kept()).toEqual([]);
});

test('uploads need an open site, and wait while the sender has used its room', async () => {
  const { a, member, kept } = await serve();
  const archive = tar({ path: 'f', size: 600_000 });
  expect((await (await member('c')).upload('t', archive)).code).toBe('forbidden');
  expect(kept()).toEqual([]);
  expect(await a.upload('one', archive)).toEqual({});
  expect((await a.upload('two', archive)).wait).toContain('waiting for room');
  expect(await (await member('b')).upload('two', archive)).toEqual({});
  await a.contact({ forget: ['one'] });
  expect(await a.upload('two', archive)).toEqual({});
});

test("a slow upload cannot replace a running job's files", async () => {
  const { a, world, kept } = await serve();
  const slow = new PassThrough();
  const late = a.upload('t', slow);
  await expect.poll(kept).not.toEqual([]);
  await a.upload('t', tar({ path: 'in' }));
  await a.start('t', staged(['in']));
  slow.end(tar({ path: 'other' }));
  await late;
  expect(readdirSync(world.launches[0].directory)).toEqual(['in']);
});

test('only declared outputs are served, and no link is followed out', async () => {
  const { a, world } = await serve();
  await a.start('t', staged([], ['out', 'absent']));
  const path = (name) => join(world.launches[0].directory, name);
  mkdirSync(path('out'));
  writeFileSync(path('litter'), '');
  symlinkSync('../litter', path('out/near'));
  expect((await a.get('outputs', 't')).statusCode).toBe(409);
  world.end(0);
  const here = scratch();
  await unpackOutputs([(await a.get('outputs', 't')).rawPayload], here, ['out']);
  expect(readdirSync(here, { recursive: true })).toEqual(['out', 'out/near']);
  symlinkSync(world.databasePath, path('out/far'));
  expect((await a.get('outputs', 't')).json().message).toContain(
    'out/far is a link that leads out',
  );
});

test("a directory stays while its job runs, and goes a month after the job's end", async () => {
  const { a, world, kept } = await serve();
  await a.start('t', staged([], ['out']));
  await a.upload('never-started', tar({ path: 'in' }));
  await a.contact({ forget: ['t'] });
  world.advance(31 * DAY_MS);
  await a.report();
  await expect.poll(kept).toHaveLength(1);
  world.end(0);
  await a.report();
  expect(existsSync(world.launches[0].directory)).toBe(true);
  world.advance(31 * DAY_MS);
  await a.report();
  await expect.poll(kept).toEqual([]);
});

test("a job's warning, grace, variables and patterns reach a remote site of ours, and its usage goes back", async () => {
  const { a, world } = await serve([site('lab', { kind: 'ssh' })]);
  world.listener.onReport('lab', { load: 0, seesProbe: false });
  world.advance(0);
  expect((await a.contact({ report: { probePath: '' } })).abilities).toContain('warning');
  const warning = { signal: 'USR1', beforeMs: 1500 };
  const environment = { PATH: '/own/bin', HOME: '/own', SEED: '1', GRIDLARK_JOB_ID: '77' };
  const files = {
    outputs: ['*.csv', 'plain*'],
    outputPatterns: [{ path: '*.csv', pattern: '*.csv' }],
  };
  const place = { inputs: [], ...files, warning, graceMs: 0, withAllVariables: true };
  await a.start('t', { environment, limitMs: MINUTE_MS, place });
  expect(world.launches).toMatchObject([{ warning, askedGraceMs: 0, environment, files }]);

  const [{ directory }] = world.launches;
  for (const name of ['a.csv', 'plain-not']) writeFileSync(join(directory, name), '');
  const usage = { cpuSeconds: 1.5, peakMemoryBytes: 4096 };
  world.end(0, { how: 'exited', exitCode: 0, usage });
  expect((await a.news('t')).end.usage).toEqual(usage);
  const here = scratch();
  await unpackOutputs([(await a.get('outputs', 't')).rawPayload], here);
  expect(readdirSync(here)).toEqual(['a.csv']);

  const odd = { ...place, warning: { ...warning, signal: 'KILL' } };
  expect((await a.start('u', { place: odd })).message).toContain('with the signal KILL');
});
