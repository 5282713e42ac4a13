import { stringify } from 'csv-stringify/sync';
import { formatGpus } from '../model/gpus.ts';
import { SECOND_MS } from '../model/units.ts';
import type { WorkloadJob } from '../model/workload.ts';
import { COLUMNS, type Column } from './workload-row.ts';

const ROWS_IN_A_PIECE = 500;

/** A workload as the CSV that `simulate` reads. Text that a spreadsheet would take for a formula is defused. */
export function formatWorkloadCsv(jobs: readonly WorkloadJob[]): string {
  return [...workloadCsvPieces(jobs)].join('');
}

/** The same text, without all the jobs in memory at once. */
export function* workloadCsvPieces(jobs: Iterable<WorkloadJob>): Iterable<string> {
  const options = { columns: COLUMNS.filter((name) => name !== 'nodes'), escape_formulas: true };
  yield stringify([], { ...options, header: true });
  const rows = [];
  for (const job of jobs)
    if (rows.push(rowOf(job)) === ROWS_IN_A_PIECE) yield stringify(rows.splice(0), options);
  yield stringify(rows, options);
}

function rowOf(job: WorkloadJob): Record<Exclude<Column, 'nodes'>, string | number | undefined> {
  const { submitMs, limitMs, deadlineMs } = job;
  return {
    id: job.id,
    submit: submitMs / SECOND_MS,
    runtime: job.runtimeMs / SECOND_MS,
    limit: limitMs && limitMs / SECOND_MS,
    cpus: job.cpus,
    memory: job.memoryBytes,
    gpus: job.gpus && job.gpuType ? formatGpus(job.gpus, job.gpuType) : job.gpus,
    user: job.user,
    priority: job.priority,
    deadline: deadlineMs === undefined ? undefined : (deadlineMs - submitMs) / SECOND_MS,
    budget: job.budget,
    site: job.origin,
    input: job.inputBytes,
    name: job.name,
    after: job.after?.join(' '),
    features: job.features?.join(' '),
    restartable: job.restartable ? 'true' : undefined,
  };
}
