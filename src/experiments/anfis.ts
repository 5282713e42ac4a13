import { coefficientOfVariation, sum } from 'simple-statistics';
import { simulate, type Grid, type Simulation, type WorkloadJob } from '../index.ts';
import type { Trained } from '../methods/anfis/training.ts';
import { indices } from '../methods/assignment/problem.ts';
import { Random } from '../methods/random.ts';
import type { Claim, Row, Table } from '../model/findings.ts';
import { groupBy } from '../model/group-by.ts';
import { MINUTE_MS, SECOND_MS } from '../model/units.ts';
import type { Scenario } from '../model/workload.ts';
import { DEFAULT_EPOCHS, trainedModels } from '../policies/anfis/models.ts';
import type { Paper } from './experiment.ts';

const TASKS = 5000;
const SKEWED_TASKS = 800;
const NODES_A_CLUSTER = 20;
/** Each cluster's share of the skewed start: the paper's middle two got about twice as much. */
const SKEW = [1, 2, 2, 1];
const CHECKPOINTS = [2000, 3500, TASKS];

/** Our reading of the paper's "almost identical": the most over the least, and deviation over mean. */
const EVEN_CLUSTERS = 1.05;
const EVEN_NODES = 0.05;

const GRID: Grid = {
  sites: SKEW.map((_, cluster) => ({
    name: `cluster${cluster}`,
    // A feature of its own lets a task be pinned to a node.
    pools: indices(NODES_A_CLUSTER).map((node) => ({
      name: `node${node}`,
      cpus: 1,
      features: [`cluster${cluster}/node${node}`],
    })),
  })),
};

export const anfisPaper: Paper = {
  id: '002',
  policy: 'anfis',
  authors: 'Helmy, Al-Jamimi, Ahmed and Loqman',
  title: 'Fuzzy Logic-Based Scheme for Load Balancing in Grid Services',
  reproduce() {
    const { node, cluster } = trainedModels(DEFAULT_EPOCHS);
    const fits = [fit('node', node, 0.000291, 0.00398), fit('cluster', cluster, 0.00095, 0.00329)];
    const { jobs } = anfisScenario(new Random(1));
    const [ours, random] = [balanceUnder('anfis', jobs), balanceUnder('random', jobs)];
    return {
      tables: [
        {
          title: 'Root mean square error of the models',
          method:
            '600 samples for nodes and 300 for clusters; 70% train each model and the rest validate it.',
          rows: fits.flatMap(({ rows }) => rows),
        },
        ...balanceTables([ours, random], jobs),
      ],
      claims: [...fits.map(({ claim }) => claim), ...balanceClaims(ours, random)],
      notes: [
        'The paper gives neither its samples nor the formula behind them. The errors show only that a smooth formula of our choosing can be interpolated, and say nothing of how well jobs are placed.',
        'The paper blames its two-to-one start on uniform random placement, which is seldom so uneven over 800 tasks. We skew the start on purpose.',
      ],
    };
  },
};

function fit(
  name: string,
  { trainingError, validationError }: Trained,
  training: number,
  validation: number,
): { rows: Row[]; claim: Claim } {
  return {
    rows: [
      { label: `${name} model, training`, published: training, ours: trainingError },
      { label: `${name} model, validation`, published: validation, ours: validationError },
    ],
    claim: {
      claim: `The ${name} model's error is at most ${training} in training and ${validation} in validation.`,
      holds: trainingError <= training && validationError <= validation,
      evidence: `Ours are ${trainingError.toPrecision(2)} and ${validationError.toPrecision(2)}, on a smooth formula of our choosing.`,
    },
  };
}

/** The first tasks are pinned, so that every policy inherits the same uneven grid. */
export function anfisScenario(random: Random, count = TASKS): Scenario {
  const jobs = indices(count).map((task) => ({
    id: String(task),
    submitMs: task * SECOND_MS,
    runtimeMs: Math.round(random.between(1, 19) * MINUTE_MS),
    cpus: 1,
    ...(task < SKEWED_TASKS && {
      features: [`cluster${random.weighted(SKEW)}/node${random.below(NODES_A_CLUSTER)}`],
    }),
  }));
  return { grid: GRID, jobs };
}

interface Balance {
  readonly policy: string;
  readonly makespan: number;
  /** The most work given to a cluster over the least, among the first tasks. */
  clusterRatio(count: number): number;
  /** The deviation of the work given to the nodes over its mean, among the first tasks. */
  nodeSpread(count: number): number;
}

function balanceUnder(policy: string, jobs: readonly WorkloadJob[]): Balance {
  const { jobs: results, summary } = simulate({ jobs }, { grid: GRID, policy });
  const workBy = (count: number, placeOf: (result: Simulation['jobs'][number]) => unknown) =>
    [...groupBy(indices(count), (task) => placeOf(results[task]!)).values()].map((placed) =>
      sum(placed.map((task) => jobs[task]!.runtimeMs)),
    );
  return {
    policy,
    makespan: summary.makespan,
    clusterRatio(count) {
      const work = workBy(count, ({ site }) => site);
      return Math.max(...work) / Math.min(...work);
    },
    nodeSpread: (count) =>
      coefficientOfVariation(workBy(count, ({ site, pool }) => [site, pool].join('/'))),
  };
}

function balanceTables(runs: readonly [Balance, Balance], jobs: readonly WorkloadJob[]): Table[] {
  const start = `skewed start, ${SKEWED_TASKS} tasks`;
  const overTime = (measure: (run: Balance, count: number) => number, lowerBound: number) =>
    runs.flatMap((run) =>
      CHECKPOINTS.map((count) => ({
        label: `${run.policy}, ${count} tasks`,
        ours: measure(run, count),
        lowerBound,
      })),
    );
  const work = sum(jobs.map(({ runtimeMs }) => runtimeMs)) / SECOND_MS;
  return [
    {
      title: 'Balance between clusters',
      method:
        'Four clusters of 20 equal nodes get a task of 1 to 19 minutes every second, faster than they can run them. The figure is the most work given to a cluster over the least.',
      rows: [
        { label: start, published: 2, ours: runs[0].clusterRatio(SKEWED_TASKS) },
        ...overTime((run, count) => run.clusterRatio(count), 1),
      ],
    },
    {
      title: 'Balance between nodes',
      method:
        'In the same runs, the standard deviation of the work given to a node, over the mean.',
      rows: [
        { label: start, ours: runs[0].nodeSpread(SKEWED_TASKS) },
        ...overTime((run, count) => run.nodeSpread(count), 0),
      ],
    },
    {
      title: 'Makespan',
      method: 'In the same runs, the seconds until the last task ends.',
      rows: runs.map(({ policy, makespan }) => ({
        label: policy,
        ours: makespan,
        lowerBound: work / (SKEW.length * NODES_A_CLUSTER),
      })),
    },
  ];
}

function balanceClaims(ours: Balance, random: Balance): Claim[] {
  const worstRatio = Math.max(...CHECKPOINTS.map((count) => ours.clusterRatio(count)));
  const spread = ours.nodeSpread(TASKS);
  return [
    {
      claim: 'After a skewed start, the clusters come to almost equal loads and keep them.',
      holds: worstRatio <= EVEN_CLUSTERS,
      evidence: `The most over the least falls from ${ours.clusterRatio(SKEWED_TASKS).toFixed(2)} to at most ${worstRatio.toFixed(3)}; we count up to ${EVEN_CLUSTERS} as equal.`,
    },
    {
      claim: 'The nodes end with almost equal loads.',
      holds: spread <= EVEN_NODES,
      evidence: `Deviation over mean ends at ${spread.toFixed(3)}; we count up to ${EVEN_NODES} as equal.`,
    },
    {
      claim: 'The scheme balances better than random placement.',
      holds:
        ours.clusterRatio(TASKS) < random.clusterRatio(TASKS) && spread < random.nodeSpread(TASKS),
      evidence: `Random placement ends at ${random.clusterRatio(TASKS).toFixed(3)} between clusters and ${random.nodeSpread(TASKS).toFixed(3)} between nodes.`,
    },
  ];
}
