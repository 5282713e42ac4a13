import { expect, test } from 'vitest';
import { gridOf, job } from '../../test/support/builders.ts';
import { optimist } from '../../test/support/promising.ts';
import { simulate } from '../simulate.ts';

const definitionOf = (create) => ({ name: 'test', description: '', create });

const CROWD = [
  job('early', { after: ['b'] }),
  job('a', { deadline: 15 }),
  job('b', { deadline: 15 }),
  job('late', { submit: 1, after: ['b'] }),
  job('wide', { cpus: 2, deadline: 15 }),
];
const crowd = (onRefusal) =>
  simulate({ jobs: CROWD }, { grid: gridOf(1), policy: 'cuckoo', onRefusal });

test('by default a refused job runs with no promise, and nothing is quoted', () => {
  const { jobs, summary } = crowd();
  expect(jobs[2]).toMatchObject({ state: 'completed', promise: undefined });
  expect(summary.promises).toMatchObject({ made: 1, share: 0.5, firm: { made: 1, kept: 1 } });
  expect(summary).not.toHaveProperty('prediction');
  const policy = definitionOf(() => ({ ...optimist(), quote: () => expect.unreachable() }));
  simulate({ jobs: CROWD }, { grid: gridOf(1), policy });
});

test('a withdrawn job keeps its row, misses its deadline and takes its dependants with it', () => {
  const { jobs, summary } = crowd('withdraw');
  expect(jobs.map(({ state }) => state)).toEqual([
    'cancelled',
    'completed',
    'rejected',
    'cancelled',
  ]);
  expect(summary).toMatchObject({
    skipped: 1,
    deadlines: { met: 1, missed: 1 },
    refusals: { withdrawn: 1 },
  });
});

test('a job that takes a counter-offer is still judged by what it asked for', () => {
  const { jobs, summary } = crowd('accept');
  expect(jobs[2]).toMatchObject({ promise: undefined, deadlineMs: 15_000, finishMs: 20_000 });
  expect(summary).toMatchObject({ deadlines: { missed: 1 }, refusals: { offersAccepted: 1 } });
});

test('a raised budget lets a job finish that would have been stopped', () => {
  const grid = { sites: [{ name: 's', price: 3600, pools: [{ name: 'p', cpus: 1 }] }] };
  const outcome = (onRefusal) =>
    simulate({ jobs: [job('a', { budget: 4 })] }, { grid, policy: 'easy', onRefusal }).jobs[0];
  expect(outcome('best-effort')).toMatchObject({ state: 'timeout', cost: 4 });
  expect(outcome('accept')).toMatchObject({ state: 'completed', cost: 10 });
  expect(() => outcome('acept')).toThrow('did you mean "accept"?');
});

test('the summary scores likely promises and predictions', () => {
  const jobs = [job('a', { limit: 16, deadline: 15 }), job('b', { limit: 40, deadline: 15 })];
  const { summary } = simulate(
    { jobs },
    { grid: gridOf(1), policy: definitionOf(() => optimist()) },
  );
  expect(summary.promises).toMatchObject({
    likely: { made: 2, kept: 1 },
    calibration: [{ from: 0.8, to: 0.9, made: 2, meanProbability: 0.8, shareKept: 0.5 }],
    brierScore: expect.closeTo((0.2 ** 2 + 0.8 ** 2) / 2),
  });
  expect(summary.prediction).toEqual({
    runTime: { measured: 2, error: { mean: 6, median: 2 }, limitError: { mean: 18, median: 6 } },
    start: { waited: 1, measured: 1, error: { mean: 2, median: 2 } },
  });
});

test('in a deep queue, start forecasts are sampled', () => {
  const jobs = Array.from({ length: 5000 }, (_, id) => job(String(id), { submit: id, limit: 20 }));
  const { summary } = simulate(
    { jobs },
    { grid: gridOf(1), policy: definitionOf(() => optimist()) },
  );
  const { waited, measured, error } = summary.prediction.start;
  expect(waited).toBe(4999);
  // Waits run to hours. Behind 2,000 jobs the queue is taken as a fluid, which may be out by one job.
  expect(error.mean).toBeLessThan(10);
  expect(measured).toBeLessThan(1000);
});
