// @module-tag slow
import { describe, expect, onTestFinished, test } from 'vitest';
import { HOUR, ids, machine, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';
import { PoolState } from '../../engine/state/pool.ts';
import { JobTable } from '../../engine/state/job-table.ts';
import { Timeline } from '../../engine/reservations/timeline.ts';

/** Counts the pools that are weighed for jobs, the jobs that are looked up, and the slots that are taken. */
function countOperations() {
  const counter = { operations: 0 };
  for (const [{ prototype }, name] of [
    [PoolState, 'transferMs'],
    [JobTable, 'get'],
    [Timeline, 'take'],
  ]) {
    const method = prototype[name];
    // A spy would keep the arguments of millions of calls.
    prototype[name] = function (...args) {
      counter.operations++;
      return method.apply(this, args);
    };
    onTestFinished(() => void (prototype[name] = method));
  }
  return (action) => {
    counter.operations = 0;
    action();
    return counter.operations;
  };
}

const FAR = 10_000 * HOUR;
const after = (index) => (index > 0 ? [`j${index - 1}`] : []);

const BATCHES = {
  'tight deadlines': () => ({ deadlineMs: 10 * MINUTE }),
  'distinct deadlines': (index) => ({
    cpus: 1 + (index % 3),
    limitMs: MINUTE + ((index * 7919) % 997) * 100,
    deadlineMs: 5 * MINUTE + index * 10 * SECOND,
  }),
  'deadlines and no limits': () => ({ limitMs: undefined, deadlineMs: FAR }),
  'budgets and no deadlines': () => ({ budget: 1 }),
  'a chain with one deadline': (index) => ({ deadlineMs: FAR, after: after(index) }),
  'a chain that cannot be reserved': (index) => ({
    limitMs: index === 0 ? undefined : MINUTE,
    deadlineMs: FAR,
    after: after(index),
  }),
  'a fan-out and a join': (index, count) => ({
    deadlineMs: FAR,
    after: index === count - 1 ? ids(index) : index > 0 ? ['j0'] : [],
  }),
  'jobs that wait for an array': (index, count) =>
    index < count / 2 ? { array: { id: 'array' } } : { deadlineMs: HOUR, after: ['array'] },
};

/** As the broker does: a thousand jobs at an instant, each with a quote and a round of its own or not. */
function submit(grid, count, termsOf, oneByOne = false) {
  const { engine } = grid;
  for (const [index, id] of ids(count).entries()) {
    const spec = grid.spec(id, termsOf(index, count));
    if (oneByOne) engine.verdict([spec], grid.nowMs);
    engine.onArrival(spec, grid.nowMs);
    if (oneByOne || index % 1000 === 999) engine.decide(grid.nowMs);
    if (index % 1000 === 999) grid.nowMs++;
  }
  return grid;
}

const twoSites = (name = 'auto') => world(name, machine('a', 8), machine('b', 4));

describe('four times the jobs cost at most five times the operations', () => {
  test.each(Object.keys(BATCHES))('with %s', (kind) => {
    const count = countOperations();
    const cost = (jobs) =>
      count(() => submit(twoSites(), jobs, BATCHES[kind], kind !== 'tight deadlines'));
    expect(cost(8000) / cost(2000)).toBeLessThan(5);
  });
});

test.each(['auto', 'sla-learn'])('%s refuses a thousand jobs at a small cost for each', (name) => {
  const count = countOperations();
  const grid = submit(twoSites(name), 5000, BATCHES['tight deadlines']);
  for (const id of ids(1000, 'late'))
    grid.engine.onArrival(grid.spec(id, { deadlineMs: 10 * MINUTE }), grid.nowMs);
  expect(count(() => grid.engine.decide(grid.nowMs))).toBeLessThan(300_000);
});

test('a deadline reaches the start of a long chain that arrives a job at a time', () => {
  const grid = submit(twoSites(), 1000, BATCHES['a chain with one deadline'], true);
  grid.pass(SECOND);
  expect(grid.engine.job('j0').dueMs).toBe(FAR - 999 * MINUTE);
});

test.each([
  ['a chain', (index) => ({ after: after(index) }), 10_000],
  ['an array that runs four at a time', () => ({ array: { id: 'a', maxRunning: 4 } }), 2500],
  [
    'an array after another',
    (index) => (index < 4000 ? { array: { id: 'a' } } : { array: { id: 'b' }, after: ['a'] }),
    10_000 / 12,
  ],
])(
  'the end of %s is forecast within a twentieth, without placing every job',
  (_, termsOf, minutes) => {
    const { engine, nowMs } = submit(twoSites(), 10_000, termsOf);
    const take = Timeline.prototype.take;
    let placed = 0;
    Timeline.prototype.take = function (...args) {
      placed++;
      take.apply(this, args);
    };
    onTestFinished(() => void (Timeline.prototype.take = take));
    const { finishMs } = engine.queueForecast().of('j9999', nowMs);
    expect(Math.abs(finishMs / (minutes * MINUTE) - 1)).toBeLessThan(0.05);
    expect(placed).toBeLessThan(4000);
  },
);

test('a job that waits for too many to reserve for in one round has a likely promise', () => {
  const grid = submit(twoSites(), 21_000, () => ({ array: { id: 'array' } }));
  expect(grid.quote({ after: ['array'], deadlineMs: FAR }).promise.kind).toBe('likely');
});
