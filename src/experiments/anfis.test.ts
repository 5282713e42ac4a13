// @module-tag slow
import { expect, test } from 'vitest';
import { anfisPaper } from './anfis.ts';

test('anfis meets the published errors, and evens out a skewed grid where random does not', () => {
  const { tables, claims } = anfisPaper.reproduce({});
  const figure = (title, label) =>
    tables.find((table) => table.title === title).rows.find((row) => row.label === label).ours;

  expect(figure('Balance between clusters', 'skewed start, 800 tasks')).toBeGreaterThan(1.8);
  expect(figure('Balance between clusters', 'anfis, 5000 tasks')).toBeLessThan(1.02);
  expect(figure('Balance between clusters', 'random, 5000 tasks')).toBeGreaterThan(1.05);
  expect(figure('Balance between nodes', 'anfis, 5000 tasks')).toBeLessThan(0.03);
  expect(claims.filter(({ holds }) => !holds)).toEqual([]);
  for (const { ours, lowerBound = 0 } of tables.flatMap(({ rows }) => rows))
    expect(ours).toBeGreaterThanOrEqual(lowerBound);
});
