import { mean } from 'simple-statistics';
import { simulate, type Grid, type SimulateOptions, type Workload } from '../index.ts';
import { classesOf } from '../methods/assignment/fcm-ga.ts';
import { maxMin } from '../methods/assignment/greedy.ts';
import { indices } from '../methods/assignment/problem.ts';
import { leastBy } from '../methods/least.ts';
import type { Claim, Findings, Row } from '../model/findings.ts';
import { SECOND_MS } from '../model/units.ts';
import { cutRuntimeMs, type Scenario } from '../model/workload.ts';
import { findPolicy } from '../policies/registry.ts';
import { batchPolicy } from '../policies/shared/batching.ts';
import { watched } from '../policies/shared/insight.ts';
import type { Paper } from './experiment.ts';

const JOBS = 1000;
const SEEDS = [1, 2, 3];
/** The paper has 50 unequal nodes and gives no speeds. These go evenly from 5 down to 0.5. */
const SPEEDS = indices(50).map((node) => 5 - (4.5 * node) / 49);
/** How far above a lower bound still counts as optimal. */
const TOLERANCE = 0.01;

export const GET_THE_LOG =
  'Get NASA-iPSC-1993-3.1-cln.swf.gz from the Parallel Workloads Archive, https://www.cs.huji.ac.il/labs/parallel/workload/l_nasa_ipsc/';

const PUBLISHED_CLASSES = [
  { name: 'heavy', jobs: 22, shortest: 6959, longest: 19_761 },
  { name: 'medium', jobs: 69, shortest: 1790, longest: 6540 },
  { name: 'light', jobs: 909, shortest: 1, longest: 1759 },
];

const GRID: Grid = {
  sites: [
    { name: 'grid', pools: SPEEDS.map((speed, node) => ({ name: `n${node}`, cpus: 1, speed })) },
  ],
};

/** Max-min with the queue order of fcm-ga, which shows how much of the wait is owed to that alone. */
const maxMinShortestFirst = batchPolicy({
  name: 'max-min',
  description: 'Max-min, with each queue run shortest first.',
  parameters: {},
  plan: maxMin,
  shortestFirst: true,
});

export const fcmGaPaper: Paper = {
  id: '003',
  policy: 'fcm-ga',
  authors: 'Lorpunmanee, Md Sap, Abdullah and Srinoy',
  title:
    'A Static Jobs Scheduling for Independent Jobs in Grid Environment by Using Fuzzy C-Mean and Genetic Algorithms',
  reproduce: ({ nasaLog }) =>
    nasaLog
      ? findingsOn(nasaLog)
      : {
          tables: [],
          claims: [],
          notes: [`This experiment needs the NASA log: pass --log PATH. ${GET_THE_LOG}`],
        },
};

/** The log's first jobs as one batch, a node each. */
export function fcmGaScenario(log: Workload): Scenario {
  const jobs = log.jobs.slice(0, JOBS).map((job, index) => ({
    id: String(index),
    submitMs: 0,
    cpus: 1,
    runtimeMs: cutRuntimeMs(job),
  }));
  return { grid: GRID, jobs };
}

function findingsOn(log: Workload): Findings {
  const batch = fcmGaScenario(log);
  const runtimes = batch.jobs.map((job) => job.runtimeMs / SECOND_MS);
  const classes = classRows(runtimes);
  const matching = classes.filter((row) => row.ours === row.published).length;

  const ours = run('fcm-ga', batch, { policy: 'fcm-ga' }, SEEDS);
  const runs = [
    ours,
    run('fcm-ga, random start', batch, { policy: 'fcm-ga', settings: { start: 'random' } }, SEEDS),
    ...['max-min', 'min-min', 'mct'].map((policy) => run(policy, batch, { policy })),
    run('max-min, shortest first', batch, { policy: maxMinShortestFirst }),
  ];
  const rows = (figure: 'makespan' | 'meanWait', lowerBound: number) =>
    runs.map((each) => ({ label: each.label, ours: each[figure], lowerBound }));
  const makespans = rows('makespan', makespanBound(runtimes, SPEEDS));
  const waits = rows('meanWait', leastMeanWait(runtimes, SPEEDS));

  return {
    tables: [
      {
        title: 'Classes',
        method: `Fuzzy c-means on the run times of the log's first ${runtimes.length} usable jobs.`,
        rows: classes,
        mixed: true,
      },
      {
        title: 'Makespan (s)',
        method: `Those jobs as one batch, a node each, on ${SPEEDS.length} nodes of speeds 0.5 to 5; fcm-ga is the mean of ${SEEDS.length} seeds. The paper gives only plots, and no speeds.`,
        rows: makespans,
      },
      {
        title: 'Mean wait (s)',
        method: 'The same runs. A schedule can reach this bound, if it ignores the makespan.',
        rows: waits,
      },
    ],
    claims: [
      {
        claim: 'Fuzzy c-means splits the jobs into the published classes.',
        holds: matching === classes.length,
        evidence: `${matching} of the ${classes.length} published figures are matched exactly.`,
      },
      optimality('makespan', makespans),
      optimality('mean wait', waits),
      {
        claim: 'Every job waits equally long.',
        holds: ours.waitRange <= TOLERANCE * ours.meanWait,
        evidence: `The longest wait is ${ours.waitRange.toFixed(0)} s more than the shortest.`,
      },
    ],
    searches: runs.flatMap(({ label, search }) => (search ? { name: label, value: search } : [])),
    notes: matching === classes.length ? [] : [`These may not be the paper's jobs. ${GET_THE_LOG}`],
  };
}

function classRows(runtimes: readonly number[]): Row[] {
  const labels = classesOf(runtimes);
  return PUBLISHED_CLASSES.flatMap(({ name, jobs, shortest, longest }) => {
    const members = runtimes.filter((_, job) => labels[job] === name);
    const count = { label: `${name}: jobs`, published: jobs, ours: members.length };
    if (members.length === 0) return [count];
    return [
      count,
      { label: `${name}: shortest (s)`, published: shortest, ours: Math.min(...members) },
      { label: `${name}: longest (s)`, published: longest, ours: Math.max(...members) },
    ];
  });
}

function run(label: string, { grid, jobs }: Scenario, options: SimulateOptions, seeds = [1]) {
  const { policy, instance } = watched(
    typeof options.policy === 'object' ? options.policy : findPolicy(options.policy),
  );
  const summaries = seeds.map(
    (seed) => simulate({ jobs }, { ...options, policy, grid, seed }).summary,
  );
  return {
    label,
    search: instance().insight?.().search,
    makespan: mean(summaries.map((summary) => summary.makespan)),
    meanWait: mean(summaries.map((summary) => summary.meanWait)),
    // Some job of a static batch starts at once, so the shortest wait is 0.
    waitRange: mean(summaries.map((summary) => summary.maxWait)),
  };
}

/** The first two rows are fcm-ga's. Both are told, since a heuristic start may deserve the credit. */
function optimality(figure: string, rows: readonly (Row & { lowerBound: number })[]): Claim {
  const { ours, lowerBound } = rows[0]!;
  const rival = leastBy(rows.slice(2), (row) => [row.ours])!;
  const seconds = (value: number) => `${value.toFixed(1)} s`;
  return {
    claim: `The ${figure} is optimal (within ${100 * TOLERANCE}% of the lower bound).`,
    holds: ours <= (1 + TOLERANCE) * lowerBound,
    evidence: `The bound is ${seconds(lowerBound)}. fcm-ga has ${seconds(ours)} from heuristic starts and ${seconds(rows[1]!.ours)} from random ones; the best baseline (${rival.label}) has ${seconds(rival.ours)}.`,
  };
}

/** The k longest jobs can do no better than to share the k fastest nodes, for any k. */
export function makespanBound(runtimes: readonly number[], speeds: readonly number[]): number {
  const fastestFirst = speeds.toSorted((a, b) => b - a);
  let [work, power, bound] = [0, 0, 0];
  for (const [rank, runtime] of runtimes.toSorted((a, b) => b - a).entries()) {
    work += runtime;
    power += fastestFirst[rank] ?? 0;
    bound = Math.max(bound, work / power);
  }
  return bound;
}

/** A job delays each one behind it, so the longest take the places where a second costs least. */
export function leastMeanWait(runtimes: readonly number[], speeds: readonly number[]): number {
  const places = speeds
    .flatMap((speed) => runtimes.map((_, behind) => behind / speed))
    .sort((a, b) => a - b);
  return mean(runtimes.toSorted((a, b) => b - a).map((runtime, rank) => runtime * places[rank]!));
}
