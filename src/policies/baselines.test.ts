import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../test/support/builders.ts';
import { Engine } from '../engine/engine.ts';
import { createPolicy } from '../create-policy.ts';

const single = (speed, rest = {}) => ({ cpus: 1, speed, ...rest });
const many = (count, spec = {}) =>
  Array.from({ length: count }, (_, index) => job(`j${index}`, spec));
const pools = (...args) => Object.values(outcomes(...args)).map(({ pool }) => pool);
const share = (list, name) => list.filter((pool) => pool === name).length / list.length;

test('round-robin passes over a pool that cannot run the job', () => {
  const jobs = [job('a'), job('b', { cpus: 2 }), job('c'), job('d')];
  expect(pools('round-robin', gridOf(2, 1, 2), jobs)).toEqual(['p1', 'p3', 'p1', 'p2']);
});

test('random draws evenly or by power, and by its seed', () => {
  const draw = (options) => pools('random', gridOf(1, 9), many(1000), options);
  expect(share(draw({}), 'p1')).toBeCloseTo(0.5, 1);
  expect(share(draw({ settings: { chance: 'power' } }), 'p1')).toBeCloseTo(0.1, 1);
  expect(draw({ seed: 2 })).not.toEqual(draw({ seed: 3 }));
});

test('mct queues for a fast pool until a slow one would finish sooner', () => {
  expect(pools('mct', gridOf(single(1), single(3.5)), many(4))).toEqual(['p2', 'p2', 'p2', 'p1']);
});

test('a pool backfills the jobs assigned to it', () => {
  const jobs = [
    job('running', { cpus: 3, run: 100 }),
    job('head', { cpus: 4 }),
    job('long', { run: 200 }),
    job('short'),
  ];
  expect(starts('mct', gridOf(4), jobs)).toEqual({ running: 0, head: 100, short: 0, long: 110 });
});

describe('a batch', () => {
  const jobs = [job('a', { run: 20 }), job('b', { run: 30 }), job('c', { run: 50 })];

  test('goes shortest first under min-min, and longest first under max-min', () => {
    expect(starts('min-min', gridOf(1, 1), jobs)).toEqual({ a: 0, b: 0, c: 20 });
    expect(starts('max-min', gridOf(1, 1), jobs)).toEqual({ c: 0, b: 0, a: 30 });
  });

  test('takes in waiting jobs again when a remap is due', () => {
    const trickle = [
      job('running', { run: 100 }),
      job('long', { submit: 1, run: 50 }),
      job('short', { submit: 20 }),
    ];
    expect(starts('min-min', gridOf(1), trickle, { settings: { remap: 'never' } })).toMatchObject({
      long: 100,
      short: 150,
    });
    expect(starts('min-min', gridOf(1), trickle, { settings: { remap: '10s' } })).toMatchObject({
      short: 100,
      long: 110,
    });
  });
});

describe('hlba and ihlba', () => {
  test('differ in the pool that they take within a site', () => {
    const grid = gridOf(single(1), single(4));
    expect(pools('hlba', grid, many(2))).toEqual(['p2', 'p1']);
    expect(pools('ihlba', grid, many(2))).toEqual(['p2', 'p2']);
  });

  test.each(['hlba', 'ihlba'])('%s avoids an overloaded site, however strong', (policy) => {
    const grid = {
      sites: [100, 1, 1].map((speed, index) => ({
        name: `s${index}`,
        pools: [single(speed, { name: `p${index}` })],
      })),
    };
    expect(pools(policy, grid, many(2))).toEqual(['p0', 'p1']);
    expect(pools(policy, grid, many(2), { settings: { tolerance: 5 } })).toEqual(['p0', 'p0']);
  });
});

test('mftf takes the free pool nearest the mean speed, not the fastest', () => {
  expect(pools('mftf', gridOf(single(1), single(2), single(3)), many(3))).toEqual([
    'p2',
    'p3',
    'p1',
  ]);
});

test('aco lowers the chance of a pool that takes a job, and raises it when the job completes', () => {
  const policy = createPolicy('aco', { settings: { persistence: 1 } });
  const engine = new Engine(gridOf(4, 4), policy);
  const submit = (id) => {
    engine.onArrival({ id, submitMs: 0, cpus: 1, limitMs: 1000 }, 0);
    return engine.decide(0)[0].run;
  };
  const { pool, rationale } = submit('a');
  expect(rationale.scores.get(pool)).toBe(0.5);
  expect(policy.save()).toEqual([[pool.label, 3]]);
  engine.onEnd('a', 'completed', 0);
  expect(submit('b').rationale.scores.get(pool)).toBeGreaterThan(0.5);
});

test('aco refuses a reward that would overflow its chances', () => {
  expect(() => createPolicy('aco', { settings: { reward: 1e300 } })).toThrow('from 0 to 100');
});
