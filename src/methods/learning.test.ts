import { describe, expect, test } from 'vitest';
import { clusterByRule, hartiganIndex } from './k-means.ts';
import { Random } from './random.ts';
import { fitLine } from './regression.ts';
import { templateDistance } from './template-distance.ts';

describe('k-means', () => {
  const random = new Random(1);
  const blobs = Array.from({ length: 72 }, (_, index) =>
    [0, 1, 2, 3, 4, 5].map((axis) => 10 * Number(index % 4 === axis) + random.normal()),
  );

  test("Hartigan's rule finds the true groups, and the rule of thumb goes by the count", () => {
    const { centres, clusterOf } = clusterByRule(blobs, 'hartigan', 32, 1);
    expect(centres).toHaveLength(4);
    expect(clusterOf).toEqual(blobs.map((_, index) => clusterOf[index % 4]));
    expect(clusterByRule(blobs, 'thumb', 32, 1).centres).toHaveLength(6);
    expect(hartiganIndex(12, 1, 30, 10)).toBe(20);
  });

  test('the seed, even 0, settles the result', () => {
    const cluster = (seed) => clusterByRule(blobs, 'thumb', 32, seed);
    for (const seed of [0, 1, 2 ** 31 - 1]) expect(cluster(seed)).toEqual(cluster(seed));
    expect(cluster(1)).not.toEqual(cluster(2));
  });

  test.each(['thumb', 'hartigan'])(
    '%s makes no more clusters than there are distinct points',
    (rule) => {
      const twins = blobs.map((_, index) => [index % 2, 0.1]);
      expect(clusterByRule(twins, rule, 32, 1).centres).toHaveLength(2);
      expect(clusterByRule([[1, 1]], rule, 32, 1).centres).toEqual([[1, 1]]);
    },
  );
});

test('the template distance scales values by their range, and counts differences of structure', () => {
  const cpus = { name: 'cpus', metric: 'count', value: 2, range: 10 };
  const distanceTo = (other) =>
    templateDistance(new Map([['a', cpus]]), new Map(Object.entries(other)));
  expect(distanceTo({ a: cpus })).toBe(0);
  expect(distanceTo({ a: { ...cpus, value: 7 } })).toBeCloseTo(Math.sqrt(0.25 / 2));
  expect(distanceTo({ a: { ...cpus, value: 'two' } })).toBeCloseTo(Math.sqrt(1 / 2));
  expect(distanceTo({ a: { ...cpus, name: 'cores' } })).toBeCloseTo(Math.sqrt(0.25 / 2));
  expect(distanceTo({ a: { ...cpus, name: 'cores', metric: 'pairs' } })).toBeCloseTo(
    Math.sqrt(1 / 2),
  );
  expect(distanceTo({ a: cpus, b: cpus })).toBeCloseTo(Math.sqrt(0.0625 / 3));
});

test('a line is fitted by least squares, unless x never varies', () => {
  const line = fitLine([
    [0, 1],
    [1, 2],
    [2, 6],
  ]);
  expect(line.slope).toBeCloseTo(2.5);
  expect(line.intercept).toBeCloseTo(0.5);
  expect(line.rSquared).toBeCloseTo(12.5 / 14);
  expect(
    fitLine([
      [3, 1],
      [3, 2],
    ]),
  ).toBeUndefined();
  expect(fitLine([])).toBeUndefined();
});
