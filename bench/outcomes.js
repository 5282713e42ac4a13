// Replays a workload with the built program. Everything is counted from jobs.csv, not taken from its summary.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { dataPath, gridlark, scratch } from './support.js';

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
export const geometricMean = (values) => Math.exp(sum(values, Math.log) / values.length);
export const isOnTime = (job) => job.state === 'completed' && job.finish_time <= job.deadline;

/** One of the logs in `deadlines/`, with its grid. */
export function deadlineLog(name) {
  const grid = dataPath('deadlines', `${name.replace('-human', '')}.yaml`);
  return { name, path: dataPath('deadlines', `${name}.csv.gz`), grid };
}

/** The workload that `generate` makes with these arguments. */
export function generated(name, ...args) {
  const out = join(scratch, name);
  gridlark('generate', ...args, '--out', out, '--force');
  return { name, path: join(out, 'workload.csv'), grid: join(out, 'grid.yaml') };
}

/** A copy of a workload whose rows have been changed. */
export function rewritten({ path, grid }, name, change) {
  const bytes = readFileSync(path);
  const rows = parse(path.endsWith('.gz') ? gunzipSync(bytes) : bytes, { columns: true });
  const copy = join(scratch, `${name}.csv`);
  writeFileSync(copy, stringify(change(rows), { header: true }));
  return { name, path: copy, grid };
}

export function outcomesOf({ path, grid }, ...flags) {
  const { seconds } = gridlark('simulate', path, '--grid', grid, '--out', scratch, ...flags);
  const jobs = parse(readFileSync(join(scratch, 'jobs.csv')), { columns: true, cast: true });
  const promised = jobs.filter((job) => job.promise);
  const keptOf = (some) => some.filter(isOnTime).length / some.length;
  const slowdownOf = ({ waiting_time: wait, execution_time: run }) =>
    Math.max(1, (wait + run) / Math.max(10, run));
  return {
    jobs,
    seconds,
    promised: promised.length / jobs.length,
    kept: keptOf(promised),
    firmKept: keptOf(promised.filter((job) => job.promise === 'firm')),
    missed: jobs.filter((job) => job.deadline !== '' && !isOnTime(job)).length,
    onTimeWork: sum(
      jobs.filter(isOnTime),
      (job) => job.execution_time * job.requested_number_of_resources,
    ),
    longestWait: jobs.reduce((most, job) => Math.max(most, job.waiting_time), 0),
    slowdown: sum(jobs, slowdownOf),
  };
}
