import { expect, test } from 'vitest';
import { job } from '../../test/support/builders.ts';
import { fcmGaPaper, leastMeanWait, makespanBound } from './fcm-ga.ts';

test('without the log, it only says where to get it', () => {
  expect(fcmGaPaper.reproduce({})).toEqual({
    tables: [],
    claims: [],
    notes: [expect.stringMatching(/--log PATH.*NASA-iPSC-1993.*https:/)],
  });
});

test(
  'another log does not match the published classes, and beats no bound',
  { tags: 'slow' },
  () => {
    const jobs = Array.from({ length: 60 }, (_, index) =>
      job(`j${index}`, { run: 1 + index ** 2 }),
    );
    const { tables, claims, notes } = fcmGaPaper.reproduce({ nasaLog: { jobs } });
    expect(claims[0].holds).toBe(false);
    expect(notes).toEqual([expect.stringContaining("may not be the paper's jobs")]);
    const rows = tables.slice(1).flatMap((table) => table.rows);
    expect(rows).toHaveLength(12);
    for (const row of rows) expect(row.ours).toBeGreaterThan(row.lowerBound - 0.01);
  },
);

test('the bounds are those worked out by hand', () => {
  expect(makespanBound([1, 100], [1, 4])).toBe(25);
  expect(makespanBound([10, 10, 10], [1, 4])).toBe(6);
  // The two longest go last, one on each node, and the shortest goes first on the faster.
  expect(leastMeanWait([12, 20, 30], [1, 4])).toBe(1);
});
