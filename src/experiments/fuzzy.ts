import { mean } from 'simple-statistics';
import { simulate, type SimulateOptions } from '../index.ts';
import { Random } from '../methods/random.ts';
import type { Claim, Row } from '../model/findings.ts';
import { totalOf } from '../model/total.ts';
import { SECOND_MS } from '../model/units.ts';
import type { Scenario } from '../model/workload.ts';
import type { Paper } from './experiment.ts';

const SEEDS = Array.from({ length: 10 }, (_, index) => index + 1);
const CLUSTERS = 10;
const NODES = 10;
const MIPS = [500, 5000] as const;

/** A number of tasks, and the range of their lengths in millions of instructions. */
interface Batch {
  readonly tasks: number;
  readonly length: readonly [number, number];
}

export const FIRST_BATCH: Batch = { tasks: 1000, length: [200_000, 400_000] };
export const SECOND_BATCH: Batch = { tasks: 2000, length: [300_000, 500_000] };

/** The paper's figures, by policy. */
type Published = Readonly<Record<string, number>>;

const FIRST_MAKESPANS: Published = { fuzzy: 2000, ihlba: 3200, hlba: 3500 };
const SECOND_MAKESPANS: Published = {
  fuzzy: 3250,
  ihlba: 4700,
  mftf: 5800,
  aco: 6000,
  random: 6300,
};
const DEVIATIONS: Published = { fuzzy: 23, ihlba: 25, mftf: 25.5, aco: 26.5, random: 27 };

const PRINTED_TABLE = 'fuzzy, printed table';
const FASTEST_NODE = 'fuzzy, fastest node';
const AS_PRINTED = 'fuzzy, printed table and fastest node';
const TEXTBOOK = ['mct', 'max-min'];

const READINGS: Readonly<Record<string, SimulateOptions>> = {
  [PRINTED_TABLE]: { policy: 'fuzzy', settings: { model: 'printed' } },
  [FASTEST_NODE]: { policy: 'fuzzy', settings: { pool: 'fastest' } },
  [AS_PRINTED]: { policy: 'fuzzy', settings: { model: 'printed', pool: 'fastest' } },
};

/** Means over the seeds. Times are in seconds, and the deviation is in percentage points. */
interface Outcome {
  readonly label: string;
  readonly makespan: number;
  readonly lowerBound: number;
  readonly deviation: number;
}

export const fuzzyPaper: Paper = {
  id: '001',
  policy: 'fuzzy',
  authors: 'Khalilian and Mirabedini',
  title: 'A Novel Decentralized Fuzzy Based Approach for Grid Job',
  reproduce() {
    const first = makespans(runAll(FIRST_BATCH, FIRST_MAKESPANS), FIRST_MAKESPANS);
    const outcomes = runAll(SECOND_BATCH, SECOND_MAKESPANS);
    const second = makespans(outcomes, SECOND_MAKESPANS);
    const third = outcomes.map(({ label, deviation }) => ({
      label,
      published: DEVIATIONS[label],
      ours: deviation,
    }));
    return {
      tables: [
        { title: 'Experiment 1: makespan (s)', method: describe(FIRST_BATCH), rows: first },
        { title: 'Experiment 2: makespan (s)', method: describe(SECOND_BATCH), rows: second },
        {
          title: 'Experiment 3: standard deviation of the load of clusters',
          method:
            "The runs of experiment 2. Ours is the deviation of the clusters' utilisations, in " +
            'percentage points. The paper gives no unit, so only the order can be compared.',
          rows: third,
        },
      ],
      claims: [
        reaches('Experiment 1: fuzzy', first, 'fuzzy'),
        reaches('Experiment 2: fuzzy', second, 'fuzzy'),
        reaches('Experiment 2: the method exactly as printed', second, AS_PRINTED),
        leads('Experiment 1: fuzzy finishes sooner than', first),
        leads('Experiment 2: fuzzy finishes sooner than', second),
        leads('Experiment 3: fuzzy loads the clusters more evenly than', third),
      ],
    };
  },
};

/** The paper's own contenders, then the other readings of its method, then two it did not try. */
function runAll(batch: Batch, published: Published): Outcome[] {
  const labels = [...Object.keys(published), ...Object.keys(READINGS), ...TEXTBOOK];
  return labels.map((label) => run(batch, label));
}

export function run(batch: Batch, label: string): Outcome {
  const options = READINGS[label] ?? { policy: label };
  const trials = SEEDS.map((seed) => {
    const random = new Random(seed);
    const { grid, jobs } = fuzzyScenario(random, batch);
    // The policy's seed differs from the draw's, lest its choices repeat the nodes' speeds.
    const { summary } = simulate({ jobs }, { ...options, grid, seed: random.seed() });
    return { ...summary, lowerBound: makespanBound({ grid, jobs }) };
  });
  return {
    label,
    makespan: mean(trials.map((trial) => trial.makespan)),
    lowerBound: mean(trials.map((trial) => trial.lowerBound)),
    deviation: 100 * mean(trials.map((trial) => trial.loadDeviation)),
  };
}

/** Speeds are in MIPS, so a task's run time at speed 1 is its length. */
export function fuzzyScenario(random: Random, batch: Batch): Scenario {
  const sites = Array.from({ length: CLUSTERS }, (_, cluster) => ({
    name: `cluster-${cluster + 1}`,
    pools: Array.from({ length: NODES }, (_, node) => ({
      name: `node-${node + 1}`,
      cpus: 1,
      speed: random.between(...MIPS),
    })),
  }));
  const jobs = Array.from({ length: batch.tasks }, (_, task) => ({
    id: String(task + 1),
    submitMs: 0,
    cpus: 1,
    runtimeMs: Math.round(random.between(...batch.length)) * SECOND_MS,
    priority: random.below(101),
  }));
  return { grid: { sites }, jobs };
}

function makespanBound({ grid, jobs }: Scenario): number {
  const work = totalOf(jobs, (job) => job.runtimeMs / SECOND_MS);
  const power = grid.sites
    .flatMap((site) => site.pools)
    .reduce((sum, pool) => sum + pool.speed!, 0);
  return work / power;
}

function describe({ tasks, length }: Batch): string {
  return (
    `${shown(tasks)} tasks of ${length.map(shown).join(' to ')} MI with random priorities, all ` +
    `queued at the start, on ${CLUSTERS} clusters of ${NODES} nodes of ${MIPS.map(shown).join(' to ')} ` +
    `MIPS. The mean of seeds 1 to ${SEEDS.length}. The bound is the total work over the total speed.`
  );
}

function makespans(outcomes: readonly Outcome[], published: Published): Row[] {
  return outcomes.map(({ label, makespan, lowerBound }) => ({
    label,
    published: published[label],
    ours: makespan,
    lowerBound,
  }));
}

function reaches(subject: string, rows: readonly Row[], label: string): Claim {
  const target = rowOf(rows, 'fuzzy').published!;
  const { ours } = rowOf(rows, label);
  return {
    claim: `${subject} finishes within ${shown(target)} s.`,
    holds: ours <= target,
    evidence: `It takes ${shown(ours)} s.`,
  };
}

function leads(comparison: string, rows: readonly Row[]): Claim {
  const fuzzy = rowOf(rows, 'fuzzy');
  const rivals = rows.filter((row) => row !== fuzzy && row.published !== undefined);
  const untried = TEXTBOOK.map((label) => rowOf(rows, label));
  const list = (some: readonly Row[]) =>
    some.map(({ label, ours }) => `${label} ${shown(ours)}`).join(', ');
  return {
    claim: `${comparison} ${rivals.map(({ label }) => label).join(', ')}.`,
    holds: rivals.every(({ ours }) => fuzzy.ours < ours),
    evidence: `${list([fuzzy, ...rivals])}. Not in the paper: ${list(untried)}.`,
  };
}

function rowOf(rows: readonly Row[], label: string): Row {
  return rows.find((row) => row.label === label)!;
}

function shown(value: number): string {
  return value.toLocaleString('en-US', { maximumFractionDigits: value < 100 ? 1 : 0 });
}
