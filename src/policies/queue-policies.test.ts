import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../test/support/builders.ts';
import { createPolicy } from '../create-policy.ts';

describe('on four CPUs', () => {
  const blocked = [job('running', { cpus: 3, run: 100 }), job('head', { submit: 1, cpus: 4 })];

  test.each([
    ['fcfs', 110],
    ['easy', 2],
    ['conservative', 2],
    ['sjbf', 2],
    ['edf', 2],
  ])('%s starts a short job behind a blocked head at %i', (policy, expected) => {
    const jobs = [...blocked, job('short', { submit: 2, run: 98 })];
    expect(starts(policy, gridOf(4), jobs)).toEqual({ running: 0, head: 100, short: expected });
  });

  test.each(['easy', 'conservative', 'sjbf'])('%s judges a backfill by its limit', (policy) => {
    const jobs = [...blocked, job('cautious', { submit: 2, run: 1, limit: 99 })];
    expect(starts(policy, gridOf(4), jobs)).toMatchObject({ head: 100, cautious: 110 });
  });

  test('easy protects only the head, and conservative protects every job', () => {
    const jobs = [
      job('running', { cpus: 3, run: 100 }),
      job('head', { submit: 1, cpus: 2 }),
      job('second', { submit: 2, cpus: 4 }),
      job('long', { submit: 3, run: 500 }),
    ];
    expect(starts('easy', gridOf(4), jobs)).toMatchObject({ head: 100, long: 3, second: 503 });
    expect(starts('conservative', gridOf(4), jobs)).toMatchObject({
      head: 100,
      second: 110,
      long: 120,
    });
  });

  test('conservative moves jobs up when one ends early', () => {
    const jobs = [
      job('a', { cpus: 4, run: 10, limit: 100 }),
      job('b', { cpus: 4 }),
      job('c', { cpus: 4 }),
    ];
    expect(starts('conservative', gridOf(4), jobs)).toEqual({ a: 0, b: 10, c: 20 });
  });

  test('conservative with a depth plans only the front of the queue, and still fills the pool', () => {
    const jobs = [
      ...blocked,
      job('short', { submit: 2 }),
      ...['x', 'y'].map((id) => job(id, { submit: 500 })),
    ];
    const { short, y } = starts('conservative', gridOf(4), jobs, { settings: { depth: 1 } });
    expect([short, y].map(Math.round)).toEqual([110, 500]);
  });

  test('sjbf backfills the shortest first, and easy the oldest', () => {
    const jobs = [
      ...blocked,
      job('older', { submit: 2, run: 50 }),
      job('shorter', { submit: 2, run: 5 }),
    ];
    expect(starts('easy', gridOf(4), jobs)).toMatchObject({ older: 2, shorter: 52 });
    expect(starts('sjbf', gridOf(4), jobs)).toMatchObject({ shorter: 2, older: 7 });
  });

  test('easy keeps memory for the head as well as CPUs', () => {
    const jobs = [
      job('running', { run: 100, memoryBytes: 6 }),
      job('head', { submit: 1, memoryBytes: 8 }),
      job('hungry', { submit: 2, run: 500, memoryBytes: 4 }),
      job('lean', { submit: 2, run: 500, memoryBytes: 2 }),
    ];
    expect(starts('easy', gridOf({ cpus: 4, memoryBytes: 10 }), jobs)).toMatchObject({
      head: 100,
      lean: 2,
      hungry: 110,
    });
  });
});

describe('on one CPU', () => {
  test.each(['fcfs', 'easy', 'conservative', 'sjbf', 'edf'])(
    '%s puts priority before arrival',
    (policy) => {
      const jobs = [job('low', { priority: 10 }), job('usual'), job('high', { priority: 90 })];
      expect(starts(policy, gridOf(1), jobs)).toEqual({ high: 0, usual: 10, low: 20 });
    },
  );

  test('edf goes by deadline, with the jobs that have none last', () => {
    const jobs = [
      job('none', { priority: 100 }),
      job('late', { deadline: 90 }),
      job('soon', { deadline: 20 }),
    ];
    expect(starts('edf', gridOf(1), jobs)).toEqual({ soon: 0, late: 10, none: 20 });
  });

  test('edf hurries what an urgent job waits for', () => {
    const jobs = [
      job('other', { deadline: 40 }),
      job('first'),
      job('then', { after: ['first'], deadline: 25 }),
    ];
    expect(starts('edf', gridOf(1), jobs)).toEqual({ first: 0, then: 10, other: 20 });
  });
});

test.each(['fcfs', 'easy', 'conservative'])(
  '%s keeps one queue, and binds a job when it starts',
  (policy) => {
    const jobs = [job('a', { run: 100 }), job('b', { run: 10, limit: 100 }), job('c')];
    expect(outcomes(policy, gridOf(1, { cpus: 1, speed: 2 }), jobs)).toMatchObject({
      a: { pool: 'p2' },
      b: { pool: 'p1' },
      c: { pool: 'p1', startMs: 10_000 },
    });
  },
);

test('a wrong name or parameter is refused with a hint', () => {
  expect(() => createPolicy('esay')).toThrow('unknown policy "esay"; did you mean "easy"?');
  expect(() => createPolicy('easy', { settings: { depth: 3 } })).toThrow(
    'has no parameter "depth"',
  );
});
