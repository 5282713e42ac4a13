// @module-tag slow
import { expect, test } from 'vitest';
import { FIRST_BATCH, run, SECOND_BATCH } from './fuzzy.ts';

test.each([
  [2000, FIRST_BATCH],
  [3250, SECOND_BATCH],
])("fuzzy's mean makespan over ten seeds is within the published %d s", (published, batch) => {
  const { makespan, lowerBound } = run(batch, 'fuzzy');
  expect(makespan).toBeLessThanOrEqual(published);
  expect(makespan).toBeGreaterThan(lowerBound);
});
