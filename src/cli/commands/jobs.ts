import { Option, type Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { JOB_STATES, type JobState } from '../../model/job.ts';
import { localTime, promiseText, riskField, runTime, standingText } from '../output/describe.ts';
import { FirstFew } from '../output/first-few.ts';
import { holdUpOf, pagesOf } from '../wait/follow.ts';
import { withExample } from '../flags/readers.ts';
import { complain, printJsonPages, printPieces } from '../output/print.ts';
import { tableLines, type Cell } from '../output/table.ts';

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

export function define(command: Command): void {
  command
    .description('list jobs, finished ones included')
    .addOption(new Option('--state <state>', 'only jobs in this state').choices(JOB_STATES))
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'jobs --state running');
}

async function run({ state, json }: { state?: JobState; json?: boolean }): Promise<void> {
  const pages = pagesOf(new Client(), { state });
  if (json) return printJsonPages(pages);
  const [holdUps, risks] = [new FirstFew(), new FirstFew()];
  async function* lines() {
    const widths: number[] = [];
    const header = [HEADER];
    for await (const page of pages) {
      for (const job of page) {
        const holdUp = holdUpOf(job);
        if (holdUp) holdUps.add(holdUp);
        if (job.riskReason)
          risks.add(`job ${job.id} is ${riskField(job)[0].toLowerCase()}: ${job.riskReason}`);
      }
      yield `${tableLines([...header.splice(0), ...page.map(cellsOf)], widths)}\n`;
    }
    if (header.length > 0) yield `${tableLines(header, widths)}\n`;
  }
  await printPieces(lines());
  for (const notes of [holdUps, risks]) if (notes.count > 0) complain(notes.join('\n'));
}

function cellsOf(job: JobStatus): Cell[] {
  return [
    job.id,
    job.state,
    job.exitCode,
    job.site,
    job.cpus,
    runTime(job),
    localTime(job.expectedStartAt),
    localTime(job.expectedFinishAt),
    localTime(job.deadline),
    [promiseText(job), standingText(job)].filter(Boolean).join(', ') || null,
    job.name,
  ];
}
