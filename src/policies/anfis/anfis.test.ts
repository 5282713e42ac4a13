import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes } from '../../../test/support/builders.ts';
import { Engine } from '../../engine/engine.ts';
import { evaluate, ruleCount } from '../../methods/anfis/network.ts';
import { Random } from '../../methods/random.ts';
import { createPolicy } from '../../create-policy.ts';
import { DEFAULT_EPOCHS, trainedModels } from './models.ts';
import { quarterMeans } from './quarters.ts';

describe('the models', () => {
  const { node, cluster } = trainedModels(DEFAULT_EPOCHS);

  test('have the published size, and at most the published errors', () => {
    expect(ruleCount(node.network.premises)).toBe(375);
    expect(node.trainingError).toBeLessThanOrEqual(0.000291);
    expect(node.validationError).toBeLessThanOrEqual(0.00398);
    expect(ruleCount(cluster.network.premises)).toBe(625);
    expect(cluster.trainingError).toBeLessThanOrEqual(0.00095);
    expect(cluster.validationError).toBeLessThanOrEqual(0.00329);
  });

  test('rate an even cluster as they do its nodes', () => {
    for (let load = 0; load < 1; load += 0.05)
      expect(Math.abs(evaluate(cluster.network, Array(4).fill(load)) - load)).toBeLessThan(0.002);
  });

  test('are trained once', () => {
    expect(trainedModels(DEFAULT_EPOCHS).node).toBe(node);
  });

  test('never rate a node lighter for being worse off, even at the ends of the ranges', () => {
    const random = new Random(1);
    for (let trial = 0; trial < 300; trial++) {
      const inputs = Array.from({ length: 4 }, () => random.pick([0, 1, random.next()]));
      [0.01, 0.01, 0.1, -0.01].forEach((worsening, input) => {
        const worse = inputs.with(input, inputs[input] + worsening);
        expect(evaluate(node.network, worse)).toBeGreaterThan(evaluate(node.network, inputs));
      });
    }
  });
});

test.each([
  ['a lone node', [[0.5, 7]], [0.5, 0.5, 0.5, 0.5]],
  ['eight equal nodes', [8, 1, 7, 2, 6, 3, 5, 4].map((load) => [load, 1]), [1.5, 3.5, 5.5, 7.5]],
  [
    'a small node beside a large one',
    [
      [1, 7],
      [0, 1],
    ],
    [0.5, 1, 1, 1],
  ],
])('the quarters of %s', (_, nodes, means) => {
  expect(quarterMeans(nodes.map(([load, weight]) => ({ load, weight })))).toEqual(means);
});

describe('anfis', () => {
  const poolsOf = (grid, jobs, settings = {}) =>
    Object.values(outcomes('anfis', grid, jobs, { settings })).map(({ pool }) => pool);
  const many = (count, options) => Array.from({ length: count }, (_, id) => job(`j${id}`, options));

  test('counts its own assignments between reports', () => {
    const pools = poolsOf(gridOf(1, 1, 1), many(30), { report: 'never' });
    expect(pools.toSorted()).toEqual(['p1', 'p2', 'p3'].flatMap((name) => Array(10).fill(name)));
  });

  test('learns that a job has ended only from a report', () => {
    const grid = gridOf({ cpus: 1, speed: 2 }, 1);
    const jobs = [job('early', { run: 2, limit: 1000 }), job('next', { submit: 30 })];
    expect(poolsOf(grid, jobs, { report: '30s' })).toEqual(['p1', 'p1']);
    expect(poolsOf(grid, jobs, { report: '31s' })).toEqual(['p1', 'p2']);
  });

  test.each([2, 200_000])('shares jobs of %d s by CPUs times speed', (run) => {
    const pools = poolsOf(gridOf(8, 24, { cpus: 8, speed: 2 }), many(600, { run, cpus: 2 }));
    const shares = ['p1', 'p2', 'p3'].map((name) => pools.filter((p) => p === name).length / 600);
    expect(shares).toEqual([1 / 6, 1 / 2, 1 / 3].map((share) => expect.closeTo(share, 1.5)));
  });

  test('picks the site first, and so passes over a quick pool among loaded ones', () => {
    const [crowded] = gridOf(1, 1, 1, { cpus: 1, speed: 1.2, features: ['quick'] }).sites;
    for (const pool of crowded.pools.slice(0, 3)) pool.features = ['slow'];
    const grid = { sites: [crowded, { name: 'calm', pools: [{ name: 'calm', cpus: 1 }] }] };
    const jobs = [...many(3, { run: 100, features: ['slow'] }), job('free')];
    expect(outcomes('anfis', grid, jobs).free.site).toBe('calm');
    expect(outcomes('mct', grid, jobs).free.pool).toBe('p4');
  });

  test('explains itself by the load of each pool', () => {
    const engine = new Engine(gridOf(1, 1), createPolicy('anfis'));
    for (const id of ['a', 'b']) engine.onArrival({ id, submitMs: 0, cpus: 1 }, 0);
    engine.decide(0);
    const { reason, pools } = engine.explain('b', 0);
    expect(reason).toContain('lightest pool of the lightest site');
    expect(pools[0].score).toBeGreaterThan(0.25);
    expect(pools[1].score).toBeCloseTo(0, 2);
  });

  test('uses a pool that comes back without waiting for a report', () => {
    const engine = new Engine(gridOf(1, 1), createPolicy('anfis', { settings: { report: '1h' } }));
    const [, second] = engine.pools;
    engine.onCapacity(second, { ...second.size, cpus: 0 }, 0);
    engine.onArrival({ id: 'a', submitMs: 0, cpus: 1 }, 0);
    engine.decide(0);
    engine.onCapacity(second, second.size, 1);
    engine.onArrival({ id: 'b', submitMs: 1, cpus: 1 }, 1);
    engine.decide(1);
    expect(engine.explain('b', 1).pools[1].score).toBeCloseTo(0, 2);
  });
});
