import { deadlineLog, generated, isOnTime, outcomesOf, percent, sum } from './outcomes.js';
import { printTable, whole } from './support.js';

/** No setting was chosen while watching these. */
const LAB_SEEDS = [101, 102, 103, 104, 105, 106, 107, 108, 109, 110];
const BINS = [
  [0, 0.5],
  [0.5, 0.8],
  [0.8, 0.95],
  [0.95, 1],
];

function row(name, jobs) {
  const high = jobs.filter((job) => job.promise === 'likely' && job.chance >= 0.95);
  const bins = BINS.map(([from, to]) => {
    const bin = jobs.filter(({ chance }) => chance !== '' && chance >= from && chance < to);
    const [stated, met] = [sum(bin, (job) => job.chance), bin.filter(isOnTime).length];
    return bin.length === 0 ? '' : `${percent(stated / bin.length)}, ${percent(met / bin.length)}`;
  });
  return [
    name,
    whole(jobs.filter((job) => job.promise && isOnTime(job)).length),
    whole(high.length),
    sum(high, (job) => 1 - job.chance).toFixed(1),
    high.filter((job) => !isOnTime(job)).length,
    ...bins,
  ];
}

/** Stated odds against outcomes, where deadlines are often inside the limit. Each lab counts from its first job. */
export default function odds() {
  const logs = ['kth-human', 'ctc-human', 'hpc2n-human'].map(deadlineLog);
  const labs = LAB_SEEDS.map(
    (seed) => outcomesOf(generated('lab', 'lab', '--seed', String(seed))).jobs,
  );
  printTable(
    [
      ...['Log', 'Promises kept', '`likely` at 95% or more', 'Should break', 'Broke'],
      ...BINS.map(([from, to]) => `Stated ${100 * from}% to ${100 * to}%`),
    ],
    [
      ...logs.map((log) => row(log.name, outcomesOf(log).jobs)),
      row(`${labs.length} labs`, labs.flat()),
    ],
  );
}
