import { mean, sampleStandardDeviation } from 'simple-statistics';
import { studentT95 } from '../../methods/student-t.ts';
import type { Summary } from '../../model/results.ts';
import type { Estimate, Measure, RankedPolicy } from '../../report/ranking.ts';

/** What policies can be ranked by. Less is better in each. */
export const MEASURES = {
  missed: (summary: Summary) => summary.deadlines.missed,
  slowdown: (summary: Summary) => summary.meanBoundedSlowdown,
  'mean-wait': (summary: Summary) => summary.meanWait,
  'max-wait': (summary: Summary) => summary.maxWait,
  makespan: (summary: Summary) => summary.makespan,
  cost: (summary: Summary) => summary.cost,
} as const satisfies Record<Measure, unknown>;

export function estimate(samples: number[]): Estimate {
  const { length } = samples;
  return {
    mean: mean(samples),
    margin:
      length < 2
        ? null
        : (studentT95(length - 1) * sampleStandardDeviation(samples)) / Math.sqrt(length),
  };
}

/** Best first. Bounded slowdown settles ties, and policies that are still level share a rank. */
export function rank(
  runsByPolicy: ReadonlyMap<string, readonly Summary[]>,
  by: Measure,
): RankedPolicy[] {
  const entries = [...runsByPolicy].map(([policy, runs]) => {
    const estimates = Object.entries(MEASURES).map(([name, read]) => [
      name,
      estimate(runs.map(read)),
    ]);
    return { policy, measures: Object.fromEntries(estimates) as RankedPolicy['measures'], runs };
  });
  type Entry = (typeof entries)[number];
  const compare = ({ measures: a }: Entry, { measures: b }: Entry) =>
    a[by].mean - b[by].mean || a.slowdown.mean - b.slowdown.mean;
  entries.sort(compare);
  return entries.map((entry) => ({
    rank: 1 + entries.findIndex((other) => compare(other, entry) === 0),
    ...entry,
  }));
}
