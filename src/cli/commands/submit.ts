import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { total } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import { warnOfRetry } from '../wait/follow.ts';
import { checkpointDoubts } from '../submit/checkpoint-doubts.ts';
import { requestContext } from '../submit/context.ts';
import {
  changesText,
  printAnswer,
  warnOfLocalVariables,
  warnIfLimitIsShort,
  warnIfUnpromised,
} from '../submit/quote-text.ts';
import { negotiate } from '../submit/negotiate.ts';
import { isJobFile } from '../submit/sbatch-script.ts';
import { withExample } from '../flags/readers.ts';
import { commandLine } from '../output/describe.ts';
import { complain, print } from '../output/print.ts';
import { warningOfMisses } from '../wait/miss-warnings.ts';
import { waitForEnd } from '../wait/wait-for-end.ts';
import {
  withJobFlags,
  withRefusalFlags,
  jobRequestOf,
  type JobFlags,
} from '../flags/job-request.ts';

interface Flags extends JobFlags {
  readonly acceptOffer?: boolean;
  readonly bestEffort?: boolean;
  readonly idempotencyKey?: string;
  readonly parsable?: boolean;
  readonly wait?: boolean;
}

export function define(command: Command): void {
  command
    .description('queue a command')
    .usage('[options] -- <command> [args...]')
    .argument(
      '[command...]',
      'the program and its arguments, which no shell will read; or a script with #SBATCH lines',
    );
  withRefusalFlags(withJobFlags(command), 'queue')
    .option(
      '--idempotency-key <key>',
      'queue nothing if a job was submitted with this key, and print that job',
    )
    .option('--parsable', 'print only the id')
    .option('--wait', 'return when the job has ended, and fail if it did')
    .action(run);
  withExample(
    command,
    'submit --cpus 4 --time 2h --deadline 17:00 -- python train.py --epochs 10',
    'submit job.sh',
    'submit --sweep runs.csv -- python train.py --lr {lr} --out {name}.pt',
    'submit --each-line samples.txt -- ./align.sh',
  );
}

async function run(words: string[], flags: Flags): Promise<void> {
  const { acceptOffer, bestEffort, idempotencyKey } = flags;
  const client = new Client();
  const [first = ''] = words;
  if (/\.(ya?ml|json)$/i.test(first) && isJobFile(first))
    throw badInput(
      `${first} is a file of jobs, and not a program; run it with: gridlark run ${commandLine([first])}, and add --detach to leave it with the broker`,
    );
  const { command, ...work } = await jobRequestOf(words, flags);
  if (!command) throw badInput('name a command, a script, or a file of commands with --each-line');
  const request = { ...requestContext(), ...work, command, acceptOffer, bestEffort };
  const job = await negotiate(request, 'queued', (terms) =>
    client.submit({ ...request, ...terms }, { idempotencyKey, onRetry: warnOfRetry }),
  );
  const { answer } = job;
  const ended = isFinal(job.state);

  if (job.repeated)
    complain(`job ${job.id} already has that idempotency key, so nothing new was queued`);
  for (const { changes } of answer.offers)
    complain(`${answer.refusal ?? ''}; took the offer of ${changesText(changes)}`);
  const tasks = total(Object.values(job.tasks ?? {}));
  print(
    flags.parsable
      ? job.id
      : `Submitted job ${job.id}${job.tasks ? `, an array of ${tasks}` : ''}${job.hold ? `, held until "gridlark release ${job.id}"` : ''}`,
  );
  if (!ended && !flags.parsable) printAnswer(answer);
  if (!ended) warnIfLimitIsShort(answer, request);
  warnOfLocalVariables(answer);
  for (const doubt of checkpointDoubts(request)) complain(doubt);
  const isMissTold =
    !ended && warnIfUnpromised(answer, { ...request, deadline: job.deadline ?? undefined });
  const rejected = job.tasks?.rejected ?? Number(job.state === 'rejected');
  if (job.firm && rejected > 0)
    throw new GridlarkError(
      'unmeetable',
      `${plural(rejected, 'job')} lost the room for a firm promise, and will not run`,
    );
  const watch = { filters: job.deadline ? [{ id: job.id }] : [], wasTold: () => isMissTold };
  if (flags.wait) await warningOfMisses(client, watch, () => waitForEnd(client, job.id));
  else if (ended && job.reason) complain(`job ${job.id} is ${job.state}: ${job.reason}`);
}
