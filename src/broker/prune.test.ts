import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { fakeWorld } from '../../test/support/fake-world.ts';
import { DAY_MS } from '../model/units.ts';

const command = ['true'];
const ALL = { olderThanSeconds: 0 };
/** Enough for several slices. */
const MANY = 3000;

/** A broker whose history is written straight into its store. */
function withHistory() {
  const world = fakeWorld();
  const desk = world.boot();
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
    const pruned = desk.prune(ALL);
    while (count('jobs') === before) await setImmediate();
    return { pruned };
  }
  const ids = () => world.store.jobs().map(({ id }) => id);
  return { world, desk, ended, many, count, halfWay, ids };
}

test('what is retried, awaited or resumed during a prune is kept, with all that it needs', async () => {
  const { desk, ended, many, halfWay, ids } = withHistory();
  const first = ended();
  const failed = ended({ state: 'failed', after: [first] });
  const array = ended({ tasks: 2 });
  const done = ended({ batch: 'b', batchKey: 'done' });
  const short = ended({ batch: 'b', batchKey: 'short', state: 'failed' });
  many();

  const { pruned } = await halfWay();
  await desk.retry([failed]);
  const waiting = await desk.submit({ command, after: [`${array}.2`] });
  await desk.putBatch('b', { jobs: ['done', 'short'].map((key) => ({ key, command })) });
  expect((await pruned).jobs).toBe(MANY);
  expect(ids()).toEqual([first, failed, `${array}.1`, `${array}.2`, done, short, waiting.id]);
});

test('a run stays whole when another job waits for one of its jobs', async () => {
  const { desk, ended } = withHistory();
  const [first] = ['a', 'b'].map((batchKey) => ended({ batch: 'run', batchKey }));
  await desk.submit({ command, after: [first] });
  expect((await desk.prune(ALL)).jobs).toBe(0);
});

test('a broker that stops half-way leaves no job without those it waits for, and the next prune ends the work', async () => {
  const { world, many, count, halfWay, ids } = withHistory();
  const chain = many((n) => ({ after: n > 0 ? [String(n)] : [], environment: { N: String(n) } }));
  for (const id of [chain[0], chain.at(-1)])
    writeFileSync(join(world.directory, `${id}.out`), 'log');

  const { pruned } = await halfWay();
  const desk = world.boot();
  await expect(pruned).rejects.toThrow('the broker stopped');
  const left = ids();
  expect(left.length).toBeGreaterThan(0);
  expect(left).toEqual(chain.slice(0, left.length));

  const rest = { jobs: left.length, logBytes: 6 };
  expect(await desk.prune({ ...ALL, dryRun: true })).toEqual(rest);
  expect(await desk.prune(ALL)).toEqual(rest);
  expect(['jobs', 'submissions', 'environments'].map(count)).toEqual([0, 0, 0]);
  expect(readdirSync(world.directory).filter((name) => name.endsWith('.out'))).toEqual([]);
});

test('a recalled tag is forgotten after 30 days, unless its job is still known', async () => {
  const { world, ended, count } = withHistory();
  const recall = (tag) => world.store.forwards.recall({ member: null, tag }, world.nowMs);
  const isRecalled = (tag) => world.store.forwards.isRecalled({ member: null, tag });
  const contact = () =>
    world.broker.partnerDeskFor(world.broker.owner).contact({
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
