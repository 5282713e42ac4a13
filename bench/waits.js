// Backtests the wait model on production logs, and scores its bounds beside a baseline after QBETS.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { qbetsBounds } from './qbets.js';
import { dataPath, gridlark, printTable, scratch, whole } from './support.js';

const JOBS = 30_000;

const LEVELS = { p50: 0.5, p90: 0.9, p95: 0.95, p99: 0.99 };

const LOGS = {
  KTH: 'KTH-SP2-1996-2.1-cln',
  CTC: 'CTC-SP2-1996-3.1-cln',
  HPC2N: 'HPC2N-2002-2.2-cln',
  Curie: 'CEA-Curie-2011-2.1-cln',
  RICC: 'RICC-2010-2',
};

/** A log, and the first job of the slice. */
const SLICES = {
  'The first 30,000 jobs': [['KTH'], ['CTC'], ['HPC2N'], ['Curie'], ['RICC']],
  'Later slices of the long logs': [
    ['CTC', 47_000],
    ['HPC2N', 110_000],
    ['Curie', 60_000],
    ['Curie', 240_000],
    ['RICC', 100_000],
    ['RICC', 350_000],
  ],
};

export default function waits() {
  for (const [title, slices] of Object.entries(SLICES)) {
    const results = slices.map((slice) => measure(...slice));
    console.log(`${title}\n`);
    printTable(
      [
        ...['Log', 'Jobs', '50% held', '90% held', '95% held', '99% held', "Baseline's 95% held"],
        ...['Loss', "Baseline's loss", 'Ratio', 'Seconds', 'ms a job'],
      ],
      results.map(({ name, jobs, ours, baseline, seconds }) => [
        name,
        whole(jobs),
        ...[...Object.values(ours.held), baseline.held.p95].map(percent),
        ...[ours.loss, baseline.loss, ours.loss / baseline.loss].map((loss) => loss.toFixed(3)),
        seconds.toFixed(1),
        ((1000 * seconds) / jobs).toFixed(2),
      ]),
    );
    const ratio = Math.exp(mean(results, (each) => Math.log(each.ours.loss / each.baseline.loss)));
    console.log(`\nLoss over the baseline's, by geometric mean: ${ratio.toFixed(3)}\n`);
  }
  console.log('Times are of the whole command, so each forecast is charged with its training too.');
}

function measure(log, from = 0) {
  const { header, jobs: all } = usableJobs(dataPath('logs', `${LOGS[log]}.swf.gz`));
  const jobs = all.slice(from, from + JOBS);
  const [path, out] = [join(scratch, 'slice.swf'), join(scratch, 'waits')];
  writeFileSync(path, [...header, ...jobs.map(({ line }) => line)].join('\n'));
  const { seconds } = gridlark('backtest', path, '--out', out);
  const rows = parse(readFileSync(join(out, 'waits.csv')), { columns: true });
  if (rows.length !== jobs.length || rows.some((row, index) => row.job_id !== jobs[index].id))
    throw new Error(`waits.csv does not list the jobs of ${log}.`);
  return {
    name: from === 0 ? log : `${log} from ${whole(from)}`,
    jobs: jobs.length,
    ours: score(jobs, (column) => rows.map((row) => Number(row[column]))),
    baseline: score(jobs, (column) => qbetsBounds(jobs, LEVELS[column])),
    seconds,
  };
}

/** By submission, the jobs that ran, fit the machine, and have a wait and the limit that the baseline needs. */
function usableJobs(path) {
  const lines = gunzipSync(readFileSync(path)).toString('latin1').split('\n');
  const header = lines.filter((line) => line.startsWith(';'));
  const machine = Number(/MaxProcs: *(\d+)/.exec(header.join())[1]);
  const jobs = lines.flatMap((line) => {
    const [id, ...fields] = line.trim().split(/\s+/);
    const [submit, wait, runtime, allocated, , , requested, limit] = fields.map(Number);
    const cpus = requested > 0 ? requested : allocated;
    const ran = /^\d/.test(id) && submit >= 0 && wait >= 0 && runtime > 0;
    const fits = limit > 0 && cpus > 0 && cpus <= machine;
    return ran && fits ? { id, submit, wait, limit, cpus, line } : [];
  });
  return { header, jobs: jobs.sort((a, b) => a.submit - b.submit) };
}

/** Scores either side from the log's own waits, without the first tenth, and apart from the program's own report. */
function score(jobs, boundsIn) {
  const levels = Object.entries(LEVELS).map(([column, level]) => {
    const bounds = boundsIn(column);
    const excesses = jobs
      .map(({ wait }, index) => Math.log((wait + 60) / (bounds[index] + 60)))
      .slice(Math.floor(jobs.length / 10));
    return {
      column,
      held: mean(excesses, (excess) => excess <= 0),
      loss: mean(excesses, (excess) => excess * (excess > 0 ? level : level - 1)),
    };
  });
  return {
    held: Object.fromEntries(levels.map(({ column, held }) => [column, held])),
    loss: mean(levels, ({ loss }) => loss),
  };
}

const mean = (items, valueOf) => items.reduce((sum, item) => sum + valueOf(item), 0) / items.length;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
