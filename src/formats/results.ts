import { closeSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import type { JobResult, Metrics } from '../model/results.ts';
import { SECOND_MS } from '../model/units.ts';

/** Batsim's names, where it has one, so that its analysis tools read the file. */
const HEADER =
  'job_id,state,site,pool,submission_time,starting_time,finish_time,requested_number_of_resources,' +
  'requested_time,deadline,promise,cost,waiting_time,execution_time,user,name\n';

const ROWS_PER_WRITE = 4096;

/** Writes `jobs.csv` and `summary.json` into a directory that exists. */
export function writeResults(
  directory: string,
  jobs: readonly JobResult[],
  summary: Metrics,
): void {
  const file = openSync(join(directory, 'jobs.csv'), 'w');
  try {
    writeFileSync(file, HEADER);
    for (let first = 0; first < jobs.length; first += ROWS_PER_WRITE) {
      writeFileSync(
        file,
        jobs
          .slice(first, first + ROWS_PER_WRITE)
          .map(row)
          .join(''),
      );
    }
  } finally {
    closeSync(file);
  }
  writeSummary(directory, summary);
}

export function writeSummary(directory: string, summary: unknown): void {
  writeFileSync(join(directory, 'summary.json'), `${JSON.stringify(summary, null, 2)}\n`);
}

function row(job: JobResult): string {
  const { submitMs, startMs, finishMs } = job;
  const waitMs = startMs === undefined ? undefined : startMs - submitMs;
  const ranMs = startMs === undefined || finishMs === undefined ? undefined : finishMs - startMs;
  return (
    `${text(job.id)},${job.state},${text(job.site)},${text(job.pool)},` +
    `${seconds(submitMs)},${seconds(startMs)},${seconds(finishMs)},${job.cpus},` +
    `${seconds(job.limitMs)},${seconds(job.deadlineMs)},${job.promise ?? ''},` +
    `${job.cost && Number(job.cost.toPrecision(12))},${seconds(waitMs)},${seconds(ranMs)},` +
    `${text(job.user)},${text(job.name)}\n`
  );
}

function seconds(ms: number | undefined): number | '' {
  return ms === undefined ? '' : ms / SECOND_MS;
}

/** Quotes text and defuses formulas. Plain words and numbers skip the library, which is slow on millions of cells. */
function text(value = ''): string {
  return /^(\w[\w.-]*|-\d+)?$/.test(value)
    ? value
    : stringify([[value]], { escape_formulas: true, eof: false });
}
