import { expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../test/support/builders.ts';
import { simulate } from '../simulate.ts';
import { classify } from './classes.ts';

const twoSites = {
  sites: [
    { name: 'home', pools: [{ name: 'slow', cpus: 1, speed: 0.5 }] },
    { name: 'away', price: 360, bytesPerSecond: 100, pools: [{ name: 'fast', cpus: 2, speed: 2 }] },
  ],
};

test('speed, transfer and price shape the results and the summary', () => {
  const jobs = [
    job('wide', { run: 100, cpus: 2, origin: 'home', inputBytes: 1000, deadline: 60 }),
    job('heavy', { run: 40, origin: 'home', inputBytes: 1e6, deadline: 79 }),
  ];
  const { jobs: results, summary } = simulate({ jobs }, { grid: twoSites, policy: 'fcfs' });
  expect(results).toMatchObject([
    { pool: 'fast', startMs: 10_000, finishMs: 60_000, cost: 10 },
    { pool: 'slow', startMs: 0, finishMs: 80_000, cost: 0, state: 'completed' },
  ]);
  expect(summary).toMatchObject({
    makespan: 80,
    meanWait: 5,
    p99Wait: 10,
    maxWait: 10,
    meanBoundedSlowdown: 1.1,
    utilisation: 0.75,
    loadDeviation: 0.1875,
    deadlines: { total: 2, met: 1, missed: 1 },
    cost: 10,
    perfectEstimates: false,
  });
});

test('an instant is its completions, then its arrivals, then one decision', () => {
  const jobs = [
    job('first'),
    job('waiting', { submit: 1 }),
    job('urgent', { submit: 10, priority: 90 }),
  ];
  expect(starts('fcfs', gridOf(1), jobs)).toEqual({ first: 0, urgent: 10, waiting: 20 });
});

test('a run time is cut at its limit, and a missing limit is reported', () => {
  const jobs = [job('cut', { run: 50, limit: 20 }), { ...job('known'), limitMs: undefined }];
  const { jobs: results, summary } = simulate({ jobs }, { grid: gridOf(2) });
  expect(results.map(({ finishMs, limitMs }) => [finishMs, limitMs])).toEqual([
    [20_000, 20_000],
    [10_000, 10_000],
  ]);
  expect(summary).toMatchObject({ cutAtLimit: 1, jobsWithoutLimit: 1 });
});

test('a job keeps to pools that its budget covers, and is stopped when none does', () => {
  const jobs = [
    job('thrifty', { run: 100, budget: 1 }),
    job('short', { run: 100, cpus: 2, budget: 4 }),
    job('next', { after: ['short'] }),
  ];
  expect(outcomes('easy', twoSites, jobs)).toMatchObject({
    thrifty: { pool: 'slow', state: 'completed' },
    short: { state: 'timeout', finishMs: 20_000, cost: 4 },
    next: { state: 'cancelled' },
  });
});

test('a job that fits no pool is skipped, with those that follow it even if they came first', () => {
  const jobs = [
    job('early', { after: ['huge'] }),
    job('huge', { submit: 5, cpus: 9 }),
    job('fine'),
  ];
  const { jobs: results, summary } = simulate({ jobs }, { grid: gridOf(1) });
  expect(results.map(({ id }) => id)).toEqual(['fine']);
  expect(summary.skippedByReason).toEqual({
    'fits no pool (size)': 1,
    'depends on a skipped job': 1,
  });
});

test('unknown and circular dependencies are refused', () => {
  expect(() => starts('easy', gridOf(1), [job('a', { after: ['z'] })])).toThrow(
    'job a comes after "z", but no job has that id',
  );
  expect(() =>
    starts('easy', gridOf(1), [job('a', { after: ['b'] }), job('b', { after: ['a'] })]),
  ).toThrow('a -> b -> a');
});

test('a policy that starts nothing is an error, not a hang', () => {
  const idle = { name: 'idle', description: '', create: () => ({ decide() {} }) };
  expect(() => starts(idle, gridOf(1), [job('a')])).toThrow('left 1 job waiting');
});

test('run times fall into three classes, some of which may be empty', () => {
  const classesOf = (...runs) =>
    classify(runs.map((run) => job('j', { run }))).map((c) => [c.jobs, c.minRuntime, c.maxRuntime]);
  expect(classesOf(1, 2, 3, 100, 110, 1000)).toEqual([
    [3, 1, 3],
    [2, 100, 110],
    [1, 1000, 1000],
  ]);
  expect(classesOf(5, 5)).toEqual([
    [2, 5, 5],
    [0, null, null],
    [0, null, null],
  ]);
});
