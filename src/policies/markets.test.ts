import { describe, expect, test } from 'vitest';
import { job, outcomes } from '../../test/support/builders.ts';
import { Engine } from '../engine/engine.ts';
import { createPolicy } from '../create-policy.ts';

const HOUR = 3600;
const site = (name, price, pool = {}) => ({ name, price, pools: [{ name, cpus: 1, ...pool }] });
const hour = (id, spec = {}) => job(id, { run: HOUR, ...spec });

describe('cuckoo', () => {
  const grid = { sites: [site('dear', 8, { speed: 2 }), site('cheap', 1, { memoryBytes: 4 })] };

  test('takes the cheapest pool that has the memory and meets the deadline', () => {
    const jobs = [
      hour('relaxed', { deadline: 9 * HOUR }),
      hour('tight', { deadline: HOUR }),
      hour('squeezed', { deadline: 1.5 * HOUR }),
      hour('hungry', { memoryBytes: 8 }),
    ];
    expect(outcomes('cuckoo', grid, jobs)).toMatchObject({
      tight: { pool: 'cheap', promise: 'firm', startMs: 0 },
      squeezed: { pool: 'dear', promise: 'firm', cost: 4 },
      relaxed: { pool: 'cheap', promise: 'firm' },
      hungry: { pool: 'dear', promise: undefined },
    });
    expect(outcomes('cuckoo', grid, [hour('a')], { settings: { goal: 'time' } }).a.pool).toBe(
      'dear',
    );
  });

  test.each([
    [1, 1],
    [1.25, 0.95],
    [1.26, 0.9],
    [5, 0.9],
  ])('charges a job that waits %d times its length %d of the price', (waits, cost) => {
    const jobs = [job('first', { run: waits * HOUR }), hour('second')];
    expect(outcomes('cuckoo', { sites: [site('only', 1)] }, jobs).second.cost).toBeCloseTo(cost);
  });

  test('promises only "likely" where the deadline needs the speed of a pool', () => {
    expect(outcomes('cuckoo', grid, [hour('a', { deadline: 0.6 * HOUR })]).a).toMatchObject({
      pool: 'dear',
      promise: 'likely',
    });
  });

  test('lets no later reservation pass a job that it has promised', () => {
    const jobs = [
      hour('running'),
      hour('likely', { submit: 1, deadline: 1.1 * HOUR }),
      hour('later', { submit: 2, deadline: 9 * HOUR }),
    ];
    const { likely } = outcomes('cuckoo', { sites: [site('fast', 1, { speed: 2 })] }, jobs);
    expect(likely).toMatchObject({ promise: 'likely', finishMs: HOUR * 1000 });
  });

  test('refuses with a reason, and runs the job anyway if it is submitted', () => {
    const engine = new Engine({ sites: [site('only', 1)] }, createPolicy('cuckoo'));
    const spec = (id, deadlineMs) => ({ id, submitMs: 0, cpus: 1, limitMs: 60_000, deadlineMs });
    engine.onArrival(spec('first'), 0);
    engine.decide(0);
    expect(engine.quote([spec('a', 120_000)], 0)).toMatchObject({
      promise: { kind: 'firm' },
      forecast: { startMs: 60_000 },
    });
    expect(engine.quote([spec('a', 120_000), spec('b', 120_000)], 0).refusal.reason).toBe(
      'the earliest finish, in only/only, is 1m too late',
    );
    engine.onArrival(spec('late', 90_000), 0);
    expect(engine.decide(0)).toEqual([]);
    expect(engine.explain('late', 0).reason).toContain('refused and runs as best effort');
  });

  test('keeps the discount of a reservation over a restart', () => {
    const engine = new Engine({ sites: [site('only', 1)] }, createPolicy('cuckoo'));
    const [pool] = engine.pools;
    const spec = (id, limitMs) => ({ id, submitMs: 0, cpus: 1, limitMs, deadlineMs: 1e9 });
    engine.onRecovered(spec('first', 5000), { run: { pool, startMs: 0, price: 1 } }, 4900);
    engine.onRecovered(spec('second', 1000), { reservation: { pool, startMs: 5000 } }, 4900);
    engine.decide(4900);
    expect(engine.explain('second', 4900).pools[0].score).toBeCloseTo(0.9 / HOUR, 9);
    engine.onEnd('first', 'completed', 5000);
    expect(engine.decide(5000).find(({ type }) => type === 'start').run.price).toBe(0.9);
  });

  test('passes over a pool that is more than half down', () => {
    const engine = new Engine(
      { sites: [site('cheap', 1, { cpus: 8 }), site('dear', 2)] },
      createPolicy('cuckoo'),
    );
    engine.onCapacity(engine.pools[0], { cpus: 3, memoryBytes: Infinity, gpus: 0 }, 0);
    engine.onArrival({ id: 'a', submitMs: 0, cpus: 1 }, 0);
    expect(engine.decide(0)[0].run.pool.name).toBe('dear');
  });
});

describe('auction', () => {
  const grid = { sites: [site('high', 5), site('low', 1), site('middle', 6, { speed: 2 })] };

  test('pays the lowest bidder the second bid, and hears only those that meet the deadline', () => {
    expect(
      outcomes('auction', grid, [
        hour('second', { deadline: 1.5 * HOUR }),
        hour('first', { deadline: HOUR }),
      ]),
    ).toMatchObject({
      first: { pool: 'low', cost: 3 },
      second: { pool: 'middle', cost: 5 },
    });
  });

  test('gives scores even when nobody can bid', () => {
    const engine = new Engine(grid, createPolicy('auction'));
    engine.onArrival({ id: 'a', submitMs: 0, cpus: 1, limitMs: 60_000, deadlineMs: 1000 }, 0);
    expect([...engine.decide(0)[0].run.rationale.scores.values()]).toEqual([60, 60, 30]);
  });

  test('pays a lone bidder the budget, and still lets the job finish', () => {
    const jobs = [hour('a', { budget: 2.2 })];
    expect(outcomes('auction', grid, jobs).a).toMatchObject({
      state: 'completed',
      cost: expect.closeTo(2.2),
    });
    expect(outcomes('auction', grid, jobs, { settings: { loneBidder: 'bid' } }).a.cost).toBe(1);
  });
});
