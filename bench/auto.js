import { join } from 'node:path';
import { readFileSync, writeFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { dataPath, gridlark, printTable, scratch } from './support.js';

const LOGS = ['kth', 'ctc', 'hpc2n'];
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const times = (ratio) => `x${ratio.toFixed(2)}`;
const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** Everything is counted from jobs.csv, not taken from the program's own summary. */
function measure(log, path, ...flags) {
  const { seconds } = gridlark(
    'simulate',
    path,
    '--grid',
    dataPath('deadlines', `${log}.yaml`),
    '--out',
    scratch,
    ...flags,
  );
  const jobs = parse(readFileSync(join(scratch, 'jobs.csv')), { columns: true, cast: true });
  const isOnTime = (job) => job.state === 'completed' && job.finish_time <= job.deadline;
  const keptOf = (promised) => promised.filter(isOnTime).length / promised.length;
  const sum = (of, value) => of.reduce((total, job) => total + value(job), 0);
  return {
    seconds,
    promised: jobs.filter((job) => job.promise).length / jobs.length,
    kept: keptOf(jobs.filter((job) => job.promise)),
    firmKept: keptOf(jobs.filter((job) => job.promise === 'firm')),
    missed: jobs.filter((job) => !isOnTime(job)).length,
    onTimeWork: sum(
      jobs.filter(isOnTime),
      (job) => job.execution_time * job.requested_number_of_resources,
    ),
    longestWait: jobs.reduce((most, job) => Math.max(most, job.waiting_time), 0),
    slowdown: sum(jobs, (job) =>
      Math.max(1, (job.waiting_time + job.execution_time) / Math.max(10, job.execution_time)),
    ),
  };
}

function withoutDeadlines(log) {
  const rows = parse(gunzipSync(readFileSync(dataPath('deadlines', `${log}.csv.gz`))), {
    columns: true,
  });
  const path = join(scratch, `${log}.csv`);
  writeFileSync(
    path,
    stringify(
      rows.map((row) => ({ ...row, deadline: '' })),
      { header: true },
    ),
  );
  return path;
}

/** @param columns each a title, and either a field to show as a share or one to show against EASY. */
function table(pathOf, columns) {
  const easy = LOGS.map((log) => measure(log, pathOf(log), '--policy', 'easy'));
  const rows = ['on', 'off'].flatMap((learn) => {
    const runs = LOGS.map((log) => measure(log, pathOf(log), '--set', `learn=${learn}`));
    const ratios = (field) => runs.map((run, index) => run[field] / easy[index][field]);
    const cells = (index) =>
      columns.map(({ share, ratio }) =>
        share ? percent(runs[index][share]) : times(ratios(ratio)[index]),
      );
    const means = columns.map(({ ratio }) =>
      ratio && ratio !== 'longestWait' ? times(geometricMean(ratios(ratio))) : '',
    );
    return [
      ...LOGS.map((log, index) => [learn, log, ...cells(index), runs[index].seconds.toFixed(1)]),
      [learn, 'geometric mean', ...means, ''],
    ];
  });
  printTable(['Learning', 'Log', ...columns.map(({ title }) => title), 'Seconds'], rows);
}

/** `auto` against `easy`, with learning on and off. */
export default function auto() {
  const longestWait = { title: 'Longest wait', ratio: 'longestWait' };
  table(
    (log) => dataPath('deadlines', `${log}.csv.gz`),
    [
      { title: 'Promised', share: 'promised' },
      { title: 'Firm kept', share: 'firmKept' },
      { title: 'All kept', share: 'kept' },
      { title: 'Deadlines missed', ratio: 'missed' },
      { title: 'CPU-hours on time', ratio: 'onTimeWork' },
      longestWait,
    ],
  );
  console.log();
  table(withoutDeadlines, [{ title: 'Bounded slowdown', ratio: 'slowdown' }, longestWait]);
}
