import { mean } from 'simple-statistics';
import { simulate, type Grid, type Summary } from '../index.ts';
import { Random } from '../methods/random.ts';
import { totalOf } from '../model/total.ts';
import { HOUR_MS, MINUTE_MS } from '../model/units.ts';
import type { Scenario } from '../model/workload.ts';
import type { Paper } from './experiment.ts';

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
const POLICIES = ['cuckoo', 'mct', 'edf'];

/** Three sites of five single-CPU pools. The faster a site, the more a unit of work costs there. */
const GRID: Grid = {
  sites: [1, 2, 4].map((speed) => ({
    name: `speed-${speed}`,
    price: speed ** 2,
    pools: [1, 2, 3, 4, 5].map((node) => ({ name: `node-${node}`, cpus: 1, speed })),
  })),
};

export const cuckooPaper: Paper = {
  id: '004',
  policy: 'cuckoo',
  authors: 'Prakash, Saranya, Rukmani Jothi and Vigneshwaran',
  title: 'An Optimal Job Scheduling in Grid Using Cuckoo Algorithm',
  reproduce() {
    const workloads = SEEDS.map((seed) => cuckooScenario(new Random(seed)).jobs);
    const runs = POLICIES.map((policy) =>
      workloads.map((jobs) => simulate({ jobs }, { grid: GRID, policy }).summary),
    );
    const table = (title: string, read: (summary: Summary) => number, lowerBound?: number) => ({
      title,
      method:
        'Our own experiment: the mean over 10 seeds of 500 jobs, one every 3 minutes, on 15 pools whose speed costs more than it saves.',
      rows: POLICIES.map((label, index) => ({
        label,
        ours: mean(runs[index]!.map(read)),
        lowerBound,
      })),
    });
    // All the work in the cheapest pools, at the largest discount.
    const leastCost =
      0.9 * mean(workloads.map((jobs) => totalOf(jobs, (job) => job.runtimeMs / HOUR_MS)));
    const cost = table('Cost', (summary) => summary.cost, leastCost);
    const wait = table('Mean wait, in seconds', (summary) => summary.meanWait);
    const missed = table('Deadlines missed', (summary) => summary.deadlines.missed);

    const isLeast = (claim: string, { rows }: typeof cost) => ({
      claim,
      holds: rows.every((row) => rows[0]!.ours <= row.ours),
      evidence: rows.map(({ label, ours }) => `${label} ${ours.toFixed(1)}`).join(', '),
    });
    return {
      tables: [cost, wait, missed],
      claims: [
        isLeast('The broker keeps cost least.', cost),
        isLeast('It keeps time least as well.', wait),
      ],
      notes: ['The paper reports no experiment, so there is no published figure.'],
    };
  },
};

export function cuckooScenario(random: Random, count = 500): Scenario {
  const jobs = Array.from({ length: count }, (_, index) => {
    const submitMs = 3 * MINUTE_MS * index;
    const runtimeMs = Math.round(random.between(10, 110) * MINUTE_MS);
    return {
      id: String(index + 1),
      cpus: 1,
      submitMs,
      runtimeMs,
      deadlineMs: submitMs + Math.round(runtimeMs * random.between(1, 4)),
    };
  });
  return { grid: GRID, jobs };
}
