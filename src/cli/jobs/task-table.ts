/** The list for programs: a row for each job and each task, however old. */
import { isHeld } from '../../api/job-text.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { localTime, promiseText, runTime, standingText } from '../output/describe.ts';
import { complain, printJsonPages, printPieces } from '../output/print.ts';
import { tableLines, type Cell } from '../output/table.ts';
import { pagesOf, type JobSource } from '../wait/follow.ts';
import type { Filter } from './filters.ts';
import { Notes } from './notes.ts';

const HEADER = [
  'ID',
  'STATE',
  'EXIT',
  'SITE',
  'CPUS',
  'TIME',
  'EXPECTED START',
  'EXPECTED FINISH',
  'DEADLINE',
  'PROMISE',
  'NAME',
];

export async function printTasks(
  source: JobSource,
  filters: readonly Filter[],
  json: boolean,
): Promise<void> {
  // A mistyped id should not leave half a list.
  for (const { id } of filters.slice(1)) await source.jobs({ id, limit: 1, changedAfter: 0 });
  async function* pages() {
    for (const filter of filters) yield* pagesOf(source, filter);
  }
  if (json) return printJsonPages(pages());
  const notes = new Notes();
  async function* lines() {
    const widths: number[] = [];
    const header = [HEADER];
    for await (const page of pages()) {
      for (const job of page) notes.add(job);
      yield `${tableLines([...header.splice(0), ...page.map(cellsOf)], widths)}\n`;
    }
    if (header.length > 0) yield `${tableLines(header, widths)}\n`;
  }
  await printPieces(lines());
  for (const message of notes.messages()) complain(message);
}

function cellsOf(job: JobStatus): Cell[] {
  return [
    job.id,
    job.state,
    job.exitCode,
    job.site,
    job.cpus,
    runTime(job),
    isHeld(job) ? 'held' : localTime(job.expectedStartAt),
    localTime(job.expectedFinishAt),
    localTime(job.deadline),
    [promiseText(job), standingText(job)].filter(Boolean).join(', ') || null,
    job.name,
  ];
}
