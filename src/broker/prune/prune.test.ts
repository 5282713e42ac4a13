import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { DAY_MS } from '../../model/units.ts';

const command = ['true'];
const ALL = { olderThanSeconds: 0 };
/** Enough for several slices. */
const MANY = 3000;

/** A broker whose history is written straight into its store. */
function withHistory() {
  const world = fakeWorld();
  const service = world.boot();
  const count = (table) =>
    world.store.database.prepare(`SELECT count(*) FROM ${table}`).pluck().get();

  function ended({ state = 'completed', tasks = 0, environment = {}, after = [], ...more } = {}) {
    const { store, nowMs } = world;
    const run = (statement, ...values) => store.database.prepare(statement).run(...values);
    const { lastInsertRowid: submission } = run(
      `INSERT INTO submissions
         (name, user, command, directory, environment_id, after, batch, batch_key, forwarded_as)
       VALUES ('old', 'owner', '["true"]', '/', ?, ?, :batch, :batchKey, :forwardedAs)`,
      store.addEnvironment(environment),
      JSON.stringify(after),
      { batch: null, batchKey: null, forwardedAs: null, ...more },
    );
    store.transaction(() => {
      for (const task of tasks ? Array.from({ length: tasks }, (_, n) => n + 1) : [null]) {
        const id = task ? `${submission}.${task}` : String(submission);
        run(
          `INSERT INTO jobs (id, submission_id, task, needs, state, submitted_ms, revision)
           VALUES (?, ?, ?, '{"cpus":1}', 'queued', 0, 0)`,
          ...[id, submission, task],
        );
        run(
          `INSERT INTO attempts (job_id, number, tag, site, pool, kind, gpu_slots, price, rationale, started_ms)
           VALUES (?, 0, '', '', '', 'local', '[]', 0, '{}', 0)`,
          id,
        );
        store.updateJob(id, { state, finishedMs: nowMs - 1 });
      }
    });
    return String(submission);
  }
  const many = (more = () => ({})) =>
    world.store.transaction(() => Array.from({ length: MANY }, (_, n) => ended(more(n))));

  /** Resolves between two slices, with the prune that is under way. */
  async function halfWay() {
    const before = count('jobs');
    const pruned = service.prune(ALL);
    while (count('jobs') === before) await setImmediate();
    return { pruned };
  }
  const ids = () => world.store.jobs().map(({ id }) => id);
  return { world, service, ended, many, count, halfWay, ids };
}

test('what is retried, awaited or resumed during a prune is kept, with all that it needs', async () => {
  const { service, ended, many, halfWay, ids } = withHistory();
  const first = ended();
  const failed = ended({ state: 'failed', after: [first] });
  const array = ended({ tasks: 2 });
  const done = ended({ batch: 'b', batchKey: 'done' });
  const short = ended({ batch: 'b', batchKey: 'short', state: 'failed' });
  many();

  const { pruned } = await halfWay();
  await service.retry([failed]);
  const waiting = await service.submit({ command, after: [`${array}.2`] });
  await service.putBatch('b', { jobs: ['done', 'short'].map((key) => ({ key, command })) });
  expect((await pruned).jobs).toBe(MANY);
  expect(ids()).toEqual([first, failed, `${array}.1`, `${array}.2`, done, short, waiting.id]);
});

test('a run stays whole when another job waits for one of its jobs', async () => {
  const { service, ended } = withHistory();
  const [first] = ['a', 'b'].map((batchKey) => ended({ batch: 'run', batchKey }));
  await service.submit({ command, after: [first] });
  expect((await service.prune(ALL)).jobs).toBe(0);
});

test('a broker that stops half-way leaves no job without those it waits for, and the next prune ends the work', async () => {
  const { world, many, count, halfWay, ids } = withHistory();
  const chain = many((n) => ({ after: n > 0 ? [String(n)] : [], environment: { N: String(n) } }));
  for (const id of [chain[0], chain.at(-1)])
    writeFileSync(join(world.directory, `${id}.out`), 'log');

  await halfWay();
  const service = world.boot();
  const left = ids();
  expect(left.length).toBeGreaterThan(0);
  expect(left).toEqual(chain.slice(0, left.length));

  const rest = { jobs: left.length, logBytes: 6 };
  expect(await service.prune({ ...ALL, dryRun: true })).toEqual(rest);
  expect(await service.prune(ALL)).toEqual(rest);
  expect(['jobs', 'submissions', 'environments'].map(count)).toEqual([0, 0, 0]);
  expect(readdirSync(world.directory).filter((name) => name.endsWith('.out'))).toEqual([]);
});

describe.each([
  ['an array', ({ ended }) => [ended({ tasks: MANY, state: 'failed' })]],
  [
    'a run',
    ({ ended, many }) => {
      const job = (n) => ({ batch: 'run', batchKey: String(n), state: 'failed' });
      const first = many(job);
      ended({ forwardedAs: 'kept for its sender' });
      return [...first, ended(job('added later'))];
    },
  ],
])('%s that is too large for one slice', (_, make) => {
  const left = ({ count }) => count("jobs WHERE state = 'failed'");

  test('cannot be retried, awaited or resumed once it has begun to go', async () => {
    const history = withHistory();
    const { service, halfWay } = history;
    const old = make(history);
    const { pruned } = await halfWay();
    const id = old.at(-2) ?? old[0];
    expect(history.count('jobs')).toBeGreaterThan(MANY / 2);
    const [retried, awaited, resumed] = await Promise.allSettled([
      service.retry([id]),
      service.submit({ command, after: [id] }),
      service.putBatch('run', { jobs: [{ key: String(MANY - 1), command }] }),
    ]);
    expect([retried.reason.code, awaited.reason.code]).toEqual(['not-found', 'not-found']);
    expect(old).not.toContain(resumed.value[0].id);
    expect([(await pruned).jobs, left(history)]).toEqual([Math.max(MANY, old.length), 0]);
  });

  test('is in no list once it has begun to go, so a part cannot pass for the whole', async () => {
    const history = withHistory();
    const old = make(history);
    const { pruned } = await history.halfWay();
    await expect(history.service.job(old.at(-2) ?? old[0])).rejects.toThrow('there is no job');
    expect(await history.service.jobs({ state: 'failed' })).toHaveLength(0);
    await pruned;
  });

  test('goes whole, although the broker stops half-way', async () => {
    const history = withHistory();
    make(history);
    await history.halfWay();
    expect(history.count('attempts')).toBeGreaterThan(MANY / 2);
    history.world.boot();
    await expect.poll(() => history.count('arrivals')).toBe(0);
    expect([history.count('attempts') <= 1, left(history), history.world.faults]).toEqual([
      true,
      0,
      [],
    ]);
  });
});

test('a prune waits for a large retry that is still being checked', { tags: 'slow' }, async () => {
  const { service, ended, many, world } = withHistory();
  const failed = many(() => ({ state: 'failed' }));
  const array = ended({ tasks: 2, state: 'failed' });
  const [, { jobs }] = await Promise.all([service.retry([...failed, array]), service.prune(ALL)]);
  expect([jobs, world.store.jobs({ unfinished: true }).length]).toEqual([0, MANY + 2]);
});

test('a recalled tag is forgotten after 30 days, unless its job is still known', async () => {
  const { world, ended, count } = withHistory();
  const recall = (tag) => world.store.forwards.recall({ member: null, tag }, world.nowMs);
  const isRecalled = (tag) => world.store.forwards.isRecalled({ member: null, tag });
  const contact = () =>
    world.broker.partnerServiceFor(world.broker.owner).contact({
      ...{ follow: [], withdraw: [], stop: [], forget: [] },
      report: { probePath: join(world.directory, 'probe') },
    });
  ended({ state: 'cancelled', forwardedAs: 'withdrawn' });
  recall('withdrawn');
  world.store.transaction(() => Array.from({ length: MANY }, (_, n) => recall(`never-sent-${n}`)));
  world.advance(29 * DAY_MS);
  recall('recent');
  await contact();
  expect(count('recalled_tags')).toBe(MANY + 2);

  world.advance(2 * DAY_MS);
  await contact();
  await expect.poll(() => count('recalled_tags')).toBe(2);
  expect(['withdrawn', 'recent'].map(isRecalled)).toEqual([true, true]);

  world.advance(30 * DAY_MS);
  world.boot();
  expect(['withdrawn', 'recent'].map(isRecalled)).toEqual([true, false]);
});
