import { expect, test } from 'vitest';
import { verdictOn } from './verdict.ts';

/** Each entry is a mean, the longest wait in seconds, and the mean's margin. */
function verdict(by, entries) {
  const ranked = Object.entries(entries).map(([policy, [mean, wait, margin = null]]) => ({
    policy,
    measures: {
      slowdown: { mean: 1, margin: null },
      'max-wait': { mean: wait, margin: null },
      [by]: { mean, margin },
    },
  }));
  return verdictOn(ranked, by);
}

test.each([
  [
    'slowdown',
    { a: [6, 300], b: [10, 100], c: [20, 1] },
    'a has 40% less slowdown than b, the next best, but its longest wait is 3 times as long.',
  ],
  [
    'missed',
    { a: [4, 50], b: [5, 100] },
    'a misses 1 fewer deadline than b, and its longest wait is 50% shorter.',
  ],
  [
    'missed',
    { a: [1, 120], b: [1000, 100] },
    'a misses 99% fewer deadlines than b, but its longest wait is 20% longer.',
  ],
  [
    'cost',
    { a: [1, 60], b: [2, 0] },
    'a costs 50% less than b, but its longest wait is 1m longer.',
  ],
  ['max-wait', { a: [30], b: [40] }, 'a has 25% less waiting at worst than b.'],
  [
    'slowdown',
    { a: [6, 9, 1], b: [10, 9, 2] },
    'a has 40% less slowdown than b, and its longest wait is the same.',
  ],
  [
    'slowdown',
    { a: [6, 9, 2], b: [10, 9, 3] },
    'No clear winner: a and b cannot be told apart on bounded slowdown, because confidence intervals overlap.',
  ],
  [
    'slowdown',
    { a: [100, 9], b: [100.5, 9] },
    'No clear winner: a and b are within 1% on bounded slowdown.',
  ],
  [
    'missed',
    { a: [0, 9], b: [0, 9], c: [0, 9] },
    'No clear winner: a, b and c tie on deadlines missed.',
  ],
])('by %s, %j', (by, entries, answer) => {
  expect(verdict(by, entries).answer).toBe(answer);
});

test('a wide interval further down also denies the lead, and those clearly behind are named', () => {
  const { answer, detail } = verdict('slowdown', { a: [5, 9], b: [8, 9], c: [9, 60, 6] });
  expect(answer).toContain('No clear winner: a and c');
  expect(detail).toBe(
    'Bounded slowdown: 5 under a, and 9 ± 6 under c. Longest wait: 9s under a, and 1m under c. The first that is clearly behind has 8 under b.',
  );
});
