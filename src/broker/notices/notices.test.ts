import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { parseGrid } from '../../formats/grid-file.ts';
import { allOf } from '../queries/listing.ts';

const command = ['true'];
const FAILS = { how: 'exited', exitCode: 3 };
const settle = () => new Promise(setImmediate);

/** Promises every deadline. */
const rash = () => ({
  decide(round) {
    for (const job of round.arrivals) round.promise(job, { kind: 'likely', probability: 0.9 });
    for (const job of [...round.queue]) round.start(job, round.pools[0]);
  },
});

/** Each receiver is a function that is called with each notice. `sent` has what the first was given. */
function notified(receivers = { only: () => {} }, on = ['ended', 'at-risk']) {
  const world = fakeWorld();
  const tries = Object.fromEntries(Object.keys(receivers).map((key) => [key, []]));
  const notifying = {
    receivers: Object.keys(receivers).map((key) => ({ key, label: key, on })),
    send: async ({ key }, notice) => (tries[key].push(notice), receivers[key](notice)),
  };
  const boot = (more) => world.boot({ grid: gridOf(4), notifying, ...more });
  const end = (index, report) => (world.end(index, report), settle());
  const advance = (ms) => (world.advance(ms), settle());
  return { world, boot, end, advance, tries, sent: Object.values(tries)[0] };
}

test('an array is announced once, and again when a retry ends', async () => {
  const { boot, end, sent } = notified();
  const broker = boot();
  await broker.submit({ command, name: 'fit', array: '1-3' });
  await end(0);
  await end(1, FAILS);
  expect(sent).toEqual([]);
  await end(2);
  expect(sent).toMatchObject([
    { kind: 'array', job: '1', state: 'failed', counts: { completed: 2, failed: 1 } },
  ]);
  expect(sent[0].reason).toContain('job 1.2 (fit)');
  await allOf(await broker.retry(['1']));
  await end(3);
  expect(sent).toMatchObject([{}, { state: 'completed', counts: { completed: 3 }, reason: null }]);
  expect(sent[1].id).not.toBe(sent[0].id);
});

test('a pipeline is announced once, by the failure that cancelled the rest', async () => {
  const { boot, end, sent } = notified();
  const jobs = [
    { key: 'a', name: 'a', command },
    { key: 'b', name: 'b', command, after: ['a'] },
    { key: 'c', name: 'c', command, after: ['b'], array: '1-2500' },
  ];
  await boot().putBatch('p', { jobs });
  await end(0);
  await end(1, FAILS);
  await expect.poll(() => sent).not.toEqual([]);
  const counts = { completed: 1, failed: 1, cancelled: 2500 };
  expect(sent).toMatchObject([
    { kind: 'pipeline', batch: 'p', name: 'a, b, c', state: 'failed', counts },
  ]);
});

test('a skipped job is no failure', async () => {
  const { world, boot, end, sent } = notified(undefined, ['failed']);
  const broker = boot();
  const jobs = [
    { key: 'a', command },
    { key: 'b', command, after: ['a'] },
  ];
  await broker.putBatch('p', { jobs });
  world.store.updateJob('2', { skipped: 1 });
  await allOf(await broker.cancel(['2']));
  await end(0);
  await broker.submit({ command });
  await end(1, FAILS);
  expect(sent).toMatchObject([{ kind: 'job', job: '3', state: 'failed' }]);
});

test('what ended with no receiver leaves no record, and is not announced later', async () => {
  const { world, boot, end, sent } = notified();
  const broker = boot({ notifying: undefined });
  await broker.submit({ command });
  await broker.submit({ command });
  await end(0);
  expect(world.store.notices.groupsWithEnds()).toEqual([]);
  boot();
  await end(1);
  expect(sent).toMatchObject([{ job: '2' }]);
});

test('an end is not recorded without its notice', async () => {
  const { world, boot, end, advance, sent } = notified();
  await boot().submit({ command });
  const other = new Database(world.databasePath);
  other.exec(
    "CREATE TRIGGER full BEFORE INSERT ON unsent_notices BEGIN SELECT raise(ABORT, 'full'); END",
  );
  await end(0);
  expect(world.store.job('1').state).toBe('running');
  other.exec('DROP TRIGGER full').close();
  await advance(2000);
  await end(0);
  expect(sent).toMatchObject([{ job: '1', state: 'completed' }]);
});

test('receivers that fail or hang hold up no other, and get the same notice after a restart', async () => {
  let isMended = false;
  const { world, boot, end, advance, tries } = notified({
    hangs: () => isMended || new Promise(() => {}),
    fails: () => isMended || Promise.reject(new Error('no')),
    works: () => {},
  });
  await boot().submit({ command });
  await end(0);
  const triesAfter = [];
  for (let second = 0; second < 7; second++) {
    await advance(1000);
    triesAfter.push(tries.fails.length);
  }
  expect(triesAfter).toEqual([2, 2, 3, 3, 3, 3, 4]);
  isMended = true;
  for (let starts = 0; starts < 2; starts++) await (boot(), settle());
  const [notice] = tries.works;
  expect(tries).toEqual({ hangs: [notice, notice], fails: Array(5).fill(notice), works: [notice] });
  expect(world.faults).toEqual([]);
});

test('a notice that is always refused lets later ones pass, and is given up after a week', async () => {
  const { world, boot, end, advance, sent } = notified({
    picky: ({ job }) => job === '1' && Promise.reject(new Error('no')),
  });
  const broker = boot();
  for (const index of [0, 1]) await broker.submit({ command }).then(() => end(index));
  await advance(1000);
  expect(sent.map(({ job }) => job)).toEqual(['1', '2', '1']);
  await advance(7 * 24 * 3600_000);
  expect(world.warnings.at(-1)).toContain('given up');
  expect(world.store.notices.next('picky')).toBeUndefined();
});

test('a promise at risk is announced once for an array, also across a restart', async () => {
  const { world, boot, advance, sent } = notified();
  const more = { grid: gridOf(1), create: rash };
  const deadline = new Date(world.nowMs + 25_000).toISOString();
  await boot(more).submit({ command, array: '1-5', limitSeconds: 10, deadline, bestEffort: true });
  await advance(1000).then(settle);
  boot(more);
  await advance(1000).then(settle);
  expect(world.warnings).toHaveLength(2);
  expect(sent).toMatchObject([{ event: 'at-risk', kind: 'array', job: '1', deadline }]);
});

test.each([
  ['{ webhook: "htp://host/SECRET" }', 'write it like'],
  ['{ webhook: "https://host/SECRET", command: ls }', 'either'],
  ['{ webhook: "https://host/SECRET", on: done }', 'use one of: ended, failed, at-risk'],
  ['https://host/SECRET', 'expected keys and values'],
])('the receiver %s is refused without its URL', (receiver, message) => {
  const read = () =>
    parseGrid(`sites: [{ name: s, pools: [{ name: p, cpus: 1 }] }]\nnotify: [${receiver}]`);
  expect(read).toThrow(message);
  expect(read).not.toThrow('SECRET');
});
