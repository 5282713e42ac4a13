import { Option, type Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { SubmitOptions } from '../../api/idempotency.ts';
import { RefusalError } from '../../api/refusal-error.ts';
import type { JobReceipt, JobRequest } from '../../api/schemas.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { total } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import { warnOfRetry } from '../wait/follow.ts';
import { submitterContext } from '../submit/context.ts';
import {
  askAbout,
  changesText,
  printAnswer,
  refusalText,
  warnIfLimitIsShort,
  warnIfUnpromised,
} from '../submit/quote-text.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';
import { warningOfMisses } from '../wait/miss-warnings.ts';
import { waitForEnd } from '../wait/wait-for-end.ts';
import { withJobFlags, jobRequestOf, type JobFlags } from '../flags/job-request.ts';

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
  withJobFlags(command)
    .addOption(
      new Option(
        '--accept-offer',
        'if the deadline or budget is refused, take the first counter-offer',
      ).conflicts('bestEffort'),
    )
    .addOption(
      new Option(
        '--best-effort',
        'queue the job even if its deadline or budget is refused',
      ).conflicts('firm'),
    )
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
    'submit --each-line samples.txt -- ./align.sh',
  );
}

async function run(words: string[], flags: Flags): Promise<void> {
  const { acceptOffer, bestEffort, idempotencyKey } = flags;
  const client = new Client();
  const { command, ...work } = await jobRequestOf(words, flags);
  if (!command) throw badInput('name a command, a script, or a file of commands with --each-line');
  const request = { ...submitterContext(), ...work, command, acceptOffer, bestEffort };
  const job = await negotiate(client, request, { idempotencyKey, onRetry: warnOfRetry });
  const { answer } = job;
  const ended = isFinal(job.state);

  if (job.repeated)
    complain(`job ${job.id} already has that idempotency key, so nothing new was queued`);
  for (const { changes } of answer.offers)
    complain(`${answer.refusal ?? ''}; took the offer of ${changesText(changes)}`);
  const tasks = total(Object.values(job.tasks ?? {}));
  print(
    flags.parsable ? job.id : `Submitted job ${job.id}${job.tasks ? `, an array of ${tasks}` : ''}`,
  );
  if (!ended && !flags.parsable) printAnswer(answer);
  if (!ended) warnIfLimitIsShort(answer, request);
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

/** Submits, and asks the user about counter-offers. An offer reserves nothing, so it may be refused in its turn. */
async function negotiate(
  client: Client,
  request: JobRequest,
  options: SubmitOptions,
): Promise<JobReceipt> {
  try {
    return await client.submit(request, options);
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    const { code, message, offers, basis } = error;
    const { firm, acceptOffer } = request;
    const hasChoice = offers.length > 0 || !firm;
    if (!process.stdin.isTTY || !process.stderr.isTTY || acceptOffer || !hasChoice) {
      const text =
        offers.length > 0
          ? `${refusalText(message, error)}\nNothing was queued. Pass --accept-offer to take offer 1${firm ? '' : ', or --best-effort'}.`
          : `${message}${basis ? ` (based on ${basis})` : ''}; change that, or ${firm ? 'leave out --firm' : 'pass --best-effort'}`;
      throw new GridlarkError(code, text);
    }
    const changes = await askAbout(error, request);
    if (!changes) throw new GridlarkError(code, 'nothing was queued');
    return negotiate(client, { ...request, ...changes }, options);
  }
}
