import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LEVELS, type BacktestSummary, type StatedWait } from '../model/backtest.ts';
import type { Indexed } from '../model/indexed.ts';
import type { JobResult, Metrics } from '../model/results.ts';
import { withoutRoundingError } from '../model/units.ts';
import { writeCsv, type Cells } from './csv-file.ts';

/** Batsim's names, where it has one, so that its analysis tools read the file. */
const HEADER = [
  ...['job_id', 'state', 'site', 'pool', 'submission_time', 'starting_time', 'finish_time'],
  ...['requested_number_of_resources', 'requested_time', 'deadline', 'promise', 'cost'],
  ...['waiting_time', 'execution_time', 'user', 'name', 'chance'],
];

/** Writes `jobs.csv` and `summary.json` into a directory that exists. */
export function writeResults(directory: string, jobs: Indexed<JobResult>, summary: Metrics): void {
  writeCsv(join(directory, 'jobs.csv'), HEADER, jobs, fillRow);
  writeSummary(directory, summary);
}

/** Writes `waits.csv` and `summary.json` into a directory that exists. */
export function writeBacktest(
  directory: string,
  waits: Indexed<StatedWait>,
  summary: BacktestSummary,
): void {
  const header = ['job_id', 'wait', ...LEVELS.map((level) => `p${Math.round(100 * level)}`)];
  writeCsv(join(directory, 'waits.csv'), header, waits, (row, { job, waitMs, boundsMs }) => {
    row.text(job.row.id);
    row.seconds(waitMs);
    for (const boundMs of boundsMs) row.seconds(boundMs);
  });
  writeSummary(directory, summary);
}

export function writeSummary(directory: string, summary: unknown): void {
  writeFileSync(join(directory, 'summary.json'), `${JSON.stringify(summary, null, 2)}\n`);
}

function fillRow(row: Cells, job: JobResult): void {
  const { submitMs, startMs, finishMs } = job;
  const waitMs = startMs === undefined ? undefined : startMs - submitMs;
  const ranMs = startMs === undefined || finishMs === undefined ? undefined : finishMs - startMs;
  row.text(job.id);
  row.text(job.state);
  row.text(job.site);
  row.text(job.pool);
  row.seconds(submitMs);
  row.seconds(startMs);
  row.seconds(finishMs);
  row.number(job.cpus);
  row.seconds(job.limitMs);
  row.seconds(job.deadlineMs);
  row.text(job.promise);
  row.number(job.cost && withoutRoundingError(job.cost));
  row.seconds(waitMs);
  row.seconds(ranMs);
  row.text(job.user);
  row.text(job.name);
  row.number(job.chance);
}
