import { expect, test } from 'vitest';
import { readGrid, readWorkload, simulate } from '../../index.ts';
import { Progress } from '../../methods/assignment/progress.ts';
import { findPolicy } from '../registry.ts';
import { ChoiceLog, watched } from './insight.ts';

function insightOf(name, workload, options) {
  const { policy, instance } = watched(findPolicy(name));
  simulate(workload, { ...options, policy });
  return instance().insight();
}

test('a log of choices stays small, and loses no job', () => {
  const log = new ChoiceLog(['a', 'b'].map((name) => ({ name, description: '' })));
  expect(log.insight()).toEqual({});
  for (let second = 0; second < 1000; second++)
    log.add(5000 + 1000 * second, second < 500 ? 'a' : 'b', 2);
  const { fromMs, stepMs, jobs } = log.insight().choices;
  expect([fromMs, stepMs, jobs.length]).toEqual([5000, 8000, 125]);
  expect(jobs.slice(61, 64)).toEqual([
    [16, 0],
    [8, 8],
    [0, 16],
  ]);
});

test('the progress of a long search is thinned, and keeps its ends', () => {
  const progress = new Progress(2000);
  for (let round = 1; round <= 1500; round++) progress.onRound(Math.max(1000, 2000 - round));
  const { points } = progress.curve('');
  expect(points.length).toBeLessThanOrEqual(129);
  expect([points[0], ...points.slice(-2)]).toEqual([
    [0, 1],
    [1000, 0.5],
    [1500, 0.5],
  ]);
});

test.each([
  ['auto', {}, ['packed', 'roomy']],
  ['sla-learn', { action: 'auction' }, ['auction']],
])('%s tells what it chose, as plain JSON', (name, settings, chosen) => {
  const grid = readGrid('examples/replay/grid.yaml');
  const { choices } = insightOf(name, readWorkload('examples/replay/week.csv'), { grid, settings });
  expect(JSON.parse(JSON.stringify(choices))).toEqual(choices);
  const used = choices.options.filter((_, option) => choices.jobs.some((span) => span[option]));
  expect(used.map((option) => option.name)).toEqual(chosen);
  if (name === 'auto') expect(choices.jobs.flat().reduce((a, b) => a + b)).toBe(400);
});

test.each(['pso', 'hill-climb', 'cuckoo-search', 'fcm-ga'])(
  '%s tells how its largest search converged',
  (name) => {
    const pools = [1, 2, 3, 5].map((speed) => ({ name: `p${speed}`, cpus: 1, speed }));
    const jobs = Array.from({ length: 62 }, (_, n) => ({
      id: `${n}`,
      cpus: 1,
      submitMs: n < 60 ? 0 : 1e9,
      runtimeMs: 1000 * (1 + n),
    }));
    const { search } = insightOf(
      name,
      { jobs },
      { grid: { sites: [{ name: 's', pools }] }, settings: { start: 'random' } },
    );
    expect([search.jobs, search.curves.length]).toEqual([60, name === 'fcm-ga' ? 3 : 1]);
    for (const { points } of search.curves) {
      const shares = points.map(([, share]) => share);
      expect(shares).toEqual(shares.toSorted((a, b) => b - a));
      expect(shares.at(-1)).toBeLessThan(1);
    }
  },
);
