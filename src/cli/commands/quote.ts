import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { EXIT } from '../exit.ts';
import { checkpointDoubts } from '../submit/checkpoint-doubts.ts';
import { requestContext } from '../submit/context.ts';
import {
  printAnswer,
  refusalText,
  warnIfLimitIsShort,
  warnIfUnpromised,
  warnOfLocalVariables,
} from '../submit/quote-text.ts';
import { isJobFile } from '../submit/sbatch-script.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print, printJson } from '../output/print.ts';
import { withJobFlags, jobRequestOf, type JobFlags } from '../flags/job-request.ts';

export function define(command: Command): void {
  command
    .description('say what "submit" would answer, or when a file of jobs would end; queue nothing')
    .usage('[options] [<job file> | -- <command> [args...]]')
    .argument('[command...]', 'lets the run time be predicted from earlier runs of it');
  withJobFlags(command).option('--json', 'print JSON').action(run);
  withExample(
    command,
    'quote --cpus 4 --time 2h --deadline 17:00 --budget 5',
    'quote pipeline.yaml --deadline 3h',
  );
}

async function run(
  command: string[],
  flags: JobFlags & { json?: boolean },
  quote: Command,
): Promise<void> {
  const [first = '', ...rest] = command;
  if (isJobFile(first))
    return (await import('../submit/quote-file.ts')).quoteFile(first, rest, quote);
  const request = { ...requestContext(), ...(await jobRequestOf(command, flags)) };
  const answer = await new Client().quote(request);
  if (flags.json) printJson(answer);
  else if (answer.refusal) print(refusalText(`Refused: ${answer.refusal}`, answer));
  else printAnswer(answer);
  // Aligning a table takes a library, which a grid with no foreign queue need not load.
  if (!flags.json && answer.waits?.length)
    (await import('../submit/wait-table.ts')).printWaits(
      answer.waits,
      (request.array ?? request.sweep) !== undefined,
    );
  warnIfLimitIsShort(answer, request);
  warnOfLocalVariables(answer);
  for (const doubt of checkpointDoubts(request)) complain(doubt);
  if (answer.refusal) process.exitCode = EXIT.unmeetable;
  else warnIfUnpromised(answer, request);
}
