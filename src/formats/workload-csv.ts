import { badInput } from '../model/errors.ts';
import { SECOND_MS } from '../model/units.ts';
import { closest } from '../model/words.ts';
import type { Workload, WorkloadJob } from '../model/workload.ts';
import { forEachRow, type Table } from './table.ts';
import { countFrom, WorkloadBuilder } from './workload-builder.ts';
import { COLUMNS, RowReader } from './workload-row.ts';

export function parseWorkloadCsv(table: Table): Workload {
  const { header } = table;
  const twice = COLUMNS.find((name) => header.indexOf(name) !== header.lastIndexOf(name));
  if (twice) throw badInput(`the header has the column "${twice}" twice`);

  const reader = new RowReader(table);
  const builder = new WorkloadBuilder();
  const skippedIds = new Set<string>();
  let [rows, totalMs, firstMs] = [0, 0, Infinity];
  forEachRow(table, (cells) => {
    if (rows > 1 && reader.isTotal(cells, totalMs)) return builder.skip('a row of totals');
    const job = reader.read(cells, ++rows);
    if (!builder.add(job)) skippedIds.add(job.id);
    totalMs += job.runtimeMs;
    firstMs = Math.min(firstMs, job.submitMs);
  });

  const originMs = reader.hasDates ? firstMs : undefined;
  if (originMs !== undefined) countFrom(originMs, builder.jobs);
  const jobs = withoutDependants(builder, skippedIds);
  const warnings = unknownColumns(header);
  if (looksLikeSerialDates(jobs))
    warnings.push(
      "the submit times are read as seconds; if they are a spreadsheet's dates, format them as dates and save again",
    );
  return { jobs, skipped: builder.skipped, originMs, warnings };
}

/** A date that has lost its format is a count of days since 1900, with the time as a fraction. */
function looksLikeSerialDates(jobs: readonly WorkloadJob[]): boolean {
  const [year2000, year2050] = [36_526, 54_789];
  return (
    jobs.every(
      ({ submitMs }) => submitMs >= year2000 * SECOND_MS && submitMs < year2050 * SECOND_MS,
    ) && jobs.some(({ submitMs }) => submitMs % SECOND_MS !== 0)
  );
}

/** A job that follows a skipped row could never start, so it is skipped too. */
function withoutDependants(
  builder: WorkloadBuilder,
  skippedIds: Set<string>,
): readonly WorkloadJob[] {
  let jobs = builder.jobs;
  for (let before = Infinity; skippedIds.size > 0 && jobs.length < before;) {
    before = jobs.length;
    jobs = jobs.filter((job) => {
      if (!job.after?.some((id) => skippedIds.has(id))) return true;
      skippedIds.add(job.id);
      builder.skip('depends on a skipped job');
      return false;
    });
  }
  return jobs;
}

function unknownColumns(header: readonly string[]): string[] {
  const known: readonly string[] = COLUMNS;
  const absent = known.filter((name) => !header.includes(name));
  return header
    .filter((name) => name !== '' && !known.includes(name))
    .map((name) => {
      const meant = closest(name, absent);
      return `the column "${name}" is ignored${meant ? `; did you mean "${meant}"?` : ''}`;
    });
}
