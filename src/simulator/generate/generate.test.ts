import { describe, expect, test } from 'vitest';
import { Random } from '../../methods/random.ts';
import { simulate } from '../../simulate.ts';
import { totalWork, withDeadlines, withExtraLoad } from './additions.ts';
import { realisticScenario } from './realistic.ts';

const LOG = Array.from({ length: 1000 }, (_, index) => ({
  id: `extra-${index}`,
  submitMs: 60_000 * index,
  runtimeMs: 1000 * (1 + (index % 50)),
  limitMs: 100_000,
  cpus: 1 + (index % 4),
}));

describe('the realistic model', () => {
  test.each([1, 2, 3])('with seed %i keeps its grid busy, and every job fits', (seed) => {
    const { grid, jobs } = realisticScenario(new Random(seed));
    const { summary } = simulate({ jobs }, { grid, policy: 'easy' });
    expect(summary).toMatchObject({ completed: 2000, skipped: 0, cutAtLimit: 0 });
    expect(summary.utilisation).toBeGreaterThan(0.5);
    expect(summary.meanWait).toBeGreaterThan(0);
  });

  test('makes as many jobs as are asked for', () => {
    const counts = [1, 7].map((count) => realisticScenario(new Random(1), count).jobs.length);
    expect(counts).toEqual([1, 7]);
  });
});

test('deadlines go to a share of the jobs, at one to six times the limit, and replace none', () => {
  const [first, ...rest] = withDeadlines(
    [{ ...LOG[0], deadlineMs: 5 }, ...LOG],
    0.4,
    new Random(1),
  );
  const factors = rest.flatMap((job) => (job.deadlineMs - job.submitMs) / job.limitMs || []);
  expect(first.deadlineMs).toBe(5);
  expect(factors.length / 1000).toBeCloseTo(0.4, 1);
  expect(factors.filter((factor) => factor < 2).length / factors.length).toBeCloseTo(0.2, 1);
  expect(factors.filter((factor) => factor < 1 || factor > 6)).toEqual([]);
});

test.each([0.3, 2.5])('extra load of %d keeps the log, its span, and ids apart', (share) => {
  const jobs = withExtraLoad(LOG, share, new Random(1));
  expect(totalWork(jobs) / totalWork(LOG)).toBeCloseTo(1 + share, 2);
  expect(jobs.filter((job) => LOG.includes(job))).toEqual(LOG);
  expect(jobs.at(-1).submitMs).toBe(LOG.at(-1).submitMs);
  expect(new Set(jobs.map((job) => job.id)).size).toBe(jobs.length);
});

test("a copy's deadline counts from its own submission", () => {
  const dated = LOG.map((job) => ({ ...job, deadlineMs: job.submitMs + 7 }));
  const spans = withExtraLoad(dated, 1, new Random(1)).map((job) => job.deadlineMs - job.submitMs);
  expect(new Set(spans)).toEqual(new Set([7]));
});
