import { describe, expect, test } from 'vitest';
import { asSacct, asSwf, busyJobs } from '../../../test/support/busy-log.ts';
import { parseWorkload } from '../../formats/workload.ts';
import { backtest } from './backtest.ts';
import { scoreOf } from './scores.ts';

const JOBS = busyJobs(300);

const run = (text, options?) => backtest(parseWorkload(text), options);
const boundsOf = (text) => run(text).waits.map(({ job, boundsMs }) => [job.row.id, ...boundsMs]);

describe.each([
  ['SWF', asSwf],
  ['SWF that states no size', (jobs) => asSwf(jobs, [])],
  ['sacct', asSacct],
])('in %s', (_, write) => {
  const LAST = 200;
  const now = JOBS[LAST].submit;
  const original = boundsOf(write(JOBS));
  const boundsAfter = (change) => boundsOf(write(JOBS.flatMap(change))).slice(0, LAST + 1);

  test.each([
    ['later jobs are removed', (job, index) => (index > LAST ? [] : job)],
    [
      'later jobs are far wider, and start at once',
      (job, index) => (index > LAST ? { ...job, cpus: 4000, limit: 60, wait: 0, user: 9 } : job),
    ],
    [
      'waiting jobs wait longer',
      (job) => (job.submit + job.wait > now ? { ...job, wait: 9 * job.wait + 1 } : job),
    ],
    [
      'waiting jobs start a second later',
      (job) =>
        job.submit <= now && job.submit + job.wait > now
          ? { ...job, wait: now + 1 - job.submit }
          : job,
    ],
    [
      'unfinished jobs run longer',
      (job) =>
        job.submit + job.wait + job.runtime > now ? { ...job, runtime: 9 * job.runtime } : job,
    ],
  ])('no forecast changes when %s', (_, change) => {
    expect(JOBS.flatMap(change)).not.toEqual(JOBS);
    expect(boundsAfter(change)).toEqual(original.slice(0, LAST + 1));
  });

  test.each([0, 1_000_000])("no forecast changes when the job's own wait is %d s", (wait) => {
    expect(JOBS[LAST].wait).not.toBe(wait);
    const bounds = boundsAfter((job, index) => (index === LAST ? { ...job, wait } : job));
    expect(bounds).toEqual(original.slice(0, LAST + 1));
  });

  test('a forecast changes with the past', () => {
    const bounds = boundsAfter((job) => (job.submit + job.wait < now ? { ...job, wait: 0 } : job));
    expect(bounds[LAST]).not.toEqual(original[LAST]);
  });
});

test("each of sacct's partitions has a model of its own", () => {
  const batch = JOBS.filter(({ partition }) => partition === 'batch');
  const ids = new Set(batch.map(({ id }) => id));
  expect(boundsOf(asSacct(JOBS)).filter(([id]) => ids.has(id))).toEqual(boundsOf(asSacct(batch)));
  const { byPartition } = run(asSacct(JOBS)).summary;
  expect(byPartition.map(({ name }) => name).sort()).toEqual(['cluster/batch', 'cluster/gpu']);
});

test('a held job keeps its row, and its wait counts from when it was eligible', () => {
  const { waits, summary } = run(asSacct(JOBS.with(5, { ...JOBS[5], wait: 9000, hold: 8000 })));
  expect(waits.map(({ job }) => job.row.id)).toEqual(JOBS.map(({ id }) => id));
  expect([waits[5].waitMs, summary.eligibleLater]).toEqual([1_000_000, 1]);
});

test('rows out of order, with one id, no limit or too many CPUs, all get bounds in order', () => {
  const odd = JOBS.map((job, index) => ({ ...job, id: '7', submit: 100 * index }))
    .with(3, { ...JOBS[3], submit: 300, limit: -1 })
    .with(4, { ...JOBS[4], submit: 400, cpus: 9999 });
  const { waits } = run(asSwf(odd.toReversed()));
  expect(waits.map(({ waitMs }) => waitMs / 1000)).toEqual(odd.map(({ wait }) => wait));
  for (const { boundsMs } of waits) {
    const sane = boundsMs.filter((ms) => ms >= 0 && ms < Infinity);
    expect(sane.toSorted((a, b) => a - b)).toEqual(boundsMs);
  }
});

test('the first tenth is scored apart, and every breakdown covers the rest', () => {
  const { summary } = run(asSwf(JOBS.with(0, { ...JOBS[0], wait: -1 })), { jobs: 255 });
  expect(summary).toMatchObject({
    jobs: 255,
    skippedByReason: { 'no recorded wait': 1 },
    firstTenth: { jobs: 25 },
    scored: { jobs: 230 },
    byLimit: [{ name: 'up to 15m' }, { name: '15m to 1h' }, { name: '6h to 1d' }],
    byCpus: [{ name: '1' }, { name: '2 to 8' }, { name: '9 to 64' }],
    byPartition: [],
  });
  for (const groups of [summary.overTime, summary.byCpus, summary.byLimit])
    expect(groups.reduce((sum, { jobs }) => sum + jobs, 0)).toBe(230);
});

test('a score is as worked by hand', () => {
  // With the added minute, the bounds are 1, 2, 4 and 8 minutes, and the waits 2 and 8.
  const boundsMs = [0, 60_000, 180_000, 420_000];
  const score = scoreOf([60_000, 420_000].map((waitMs) => ({ waitMs, boundsMs })));
  expect(score).toMatchObject({
    typicalWait: 180,
    bounds: [
      { held: 0, typical: 0 },
      { held: 0.5, typical: 60 },
      { held: 0.5, typical: 180 },
      { held: 1, typical: 420 },
    ],
  });
  const doublings = 0.5 + 0 + 0.05 + 2 * 0.01 + (3 * 0.5 + 2 * 0.9 + 0.95 + 0);
  expect(score.loss).toBeCloseTo((doublings * Math.LN2) / 8, 10);
});
