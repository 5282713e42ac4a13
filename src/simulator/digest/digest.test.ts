import { expect, test } from 'vitest';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';
import { measure } from '../metrics.ts';
import { digestOf } from './digest.ts';

const siteOf = (name, cpus, speed = 1) => ({ name, pools: [{ name: 'p', cpus, speed }] });

/** Times are in seconds. */
function job(site, cpus, submit, start, finish, more = {}) {
  const [submitMs, startMs, finishMs] = [submit, start, finish].map((at) => at && at * SECOND_MS);
  return {
    id: 'j',
    state: 'completed',
    site,
    pool: 'p',
    cpus,
    submitMs,
    startMs,
    finishMs,
    cost: 0,
    ...more,
  };
}

const GRID = { sites: [siteOf('a', 4), siteOf('b', 4, 2)] };
const JOBS = [
  job('a', 4, 100, 100, 200.5, { cost: 2, deadlineMs: 150_000 }),
  job('a', 2, 100, 200.5, 400, { cost: 3, deadlineMs: 400_000 }),
  job('b', 1, 150, 160, 170),
  job(undefined, 1, 120, undefined, undefined, { state: 'cancelled', deadlineMs: 9e9 }),
];

test('utilisation and queues are exact means over each span, by site', () => {
  const { fromMs, toMs, stepMs, load, balance } = digestOf(JOBS, GRID);
  expect([fromMs, toMs, stepMs]).toEqual([100_000, 400_000, 1000]);
  const at = (series, ...spans) =>
    load.map((row) => [row.name, ...spans.map((span) => row[series][span])]);
  expect(at('utilisation', 0, 65, 100, 299)).toEqual([
    ['All sites', 0.5, 0.625, 0.375, 0.25],
    ['a', 1, 1, 0.75, 0.5],
    ['b', 0, 0.25, 0, 0],
  ]);
  expect(at('queue', 0, 55, 100, 101)).toEqual([
    ['All sites', 1, 2, 0.5, 0],
    ['a', 1, 1, 0.5, 0],
    ['b', 0, 1, 0, 0],
  ]);
  expect(balance.parts.map(({ value }) => value)).toEqual(
    measure(JOBS, GRID).sites.map((site) => site.utilisation),
  );
});

test('misses count when they were due, cost when a job ends, and classes go by run time at speed 1', () => {
  const { missed, costSoFar, classes, schedule } = digestOf(JOBS, GRID);
  expect(missed.flatMap((count, span) => (count ? [[span, count]] : []))).toEqual([
    [50, 1],
    [299, 1],
  ]);
  expect([99, 100, 298, 299].map((span) => costSoFar[span])).toEqual([0, 2, 2, 5]);
  expect(
    classes.map(({ name, longestRunMs, meanWaitMs }) => [name, longestRunMs, meanWaitMs]),
  ).toEqual([
    ['light', 20_000, 10_000],
    ['medium', 100_500, 0],
    ['heavy', 199_500, 100_500],
  ]);
  expect(schedule.jobs).toEqual(JOBS.slice(0, 3));
});

test('the line is fitted to the whole hours in which the grid worked', () => {
  // In hour h, h % 4 jobs of one CPU each run from start to end.
  const hour = HOUR_MS / SECOND_MS;
  const jobs = Array.from({ length: 40 }, (_, h) =>
    Array(h % 4).fill(job('a', 1, 0, h * hour, (h + 1) * hour)),
  ).flat();
  jobs.push(job('a', 4, 0, 40 * hour, 40.5 * hour));
  const { window, windows, line } = digestOf(jobs, { sites: [siteOf('a', 4)] }).throughput;
  expect([window, windows]).toEqual(['hour', 30]);
  expect(line).toEqual({
    intercept: expect.closeTo(0),
    slope: expect.closeTo(0.25),
    rSquared: expect.closeTo(1),
  });
});

test('many jobs and sites are summed, and no work goes missing', () => {
  const sites = Array.from({ length: 170 }, (_, index) => siteOf(`s${index}`, 8));
  const jobs = Array.from({ length: 17_000 }, (_, n) =>
    job(`s${n % 170}`, n % 2 ? 3 : 1, n, n, n + 1 + (n % 170)),
  );
  const digest = digestOf(jobs, { sites });
  expect(digest.load.map(({ name }) => name)).toEqual([
    'All sites',
    's169',
    's167',
    's165',
    's163',
    's161',
    '165 other sites',
  ]);
  const { by, lanes } = digest.schedule;
  expect([by, ...lanes.map(({ name }) => name)]).toEqual(['width', '3–4 CPUs', '1 CPU']);
  const spanMs = (span) => Math.min(digest.stepMs, digest.toMs - span * digest.stepMs);
  const drawnMs = lanes
    .flatMap(({ value }) => value.map((share, span) => share * spanMs(span)))
    .reduce((a, b) => a + b);
  expect(drawnMs / digest.toMs).toBeCloseTo(measure(jobs, { sites }).utilisation, 10);
  expect(JSON.stringify(digest).length).toBeLessThan(100_000);
});

test('there is nothing to digest if no job ran', () => {
  expect(digestOf(JOBS.slice(3), GRID)).toBeUndefined();
});
