import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { NoAnswerError } from '../../api/idempotency.ts';
import { RefusalError } from '../../api/refusal-error.ts';
import type { JobStatus, RetryOptions } from '../../api/schemas.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import { submissionNumberOf } from '../../model/array.ts';
import { GridlarkError } from '../../model/errors.ts';
import { listSome, plural } from '../../model/words.ts';
import { promiseText } from '../output/describe.ts';
import { FirstFew } from '../output/first-few.ts';
import { optionsInFlags, withJobOptionFlags } from '../flags/job-request.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';
import { refusalText, whenText } from '../submit/quote-text.ts';

/** How many submissions' deadlines are answered. */
const MOST_DESCRIBED = 20;

interface Flags {
  readonly failed?: boolean;
  readonly dependants?: boolean;
}

export function define(command: Command): void {
  command
    .description('queue again, under the same ids, jobs that did not complete')
    .argument('<ids...>', 'jobs, arrays or tasks; the options replace what they asked for')
    .option(
      '--failed',
      'only those that failed, timed out or were lost, and not those that were cancelled',
    )
    .option('--dependants', 'also the jobs that were cancelled because these did not complete');
  withJobOptionFlags(command).action(run);
  withExample(command, 'retry 12 --time 4h', 'retry 12 --failed --dependants --env BATCH=16');
}

async function run(ids: string[], flags: Flags): Promise<void> {
  const client = new Client();
  const options = { failedOnly: flags.failed, dependants: flags.dependants };
  const left = flags.dependants ? [] : await client.cancelledDependants(ids, options);
  await retry(client, ids, { ...options, changes: optionsInFlags(flags) });
  if (left.length > 0)
    complain(
      `job ${listSome(left)} had been cancelled as a dependant; to run that too: gridlark retry ${left.join(' ')}`,
    );
}

async function retry(
  client: Client,
  ids: readonly string[],
  request: RetryOptions & { changes: AskedOptions },
): Promise<void> {
  const [queued, rejected] = [new FirstFew(), new FirstFew()];
  const withDeadlines = new Map<string, JobStatus>();
  await client
    .retryInParts(ids, request, (jobs) => {
      for (const job of jobs) {
        const { id, firm, state, reason, deadline } = job;
        const submission = String(submissionNumberOf(id));
        if (firm && state === 'rejected') rejected.add(`job ${id} is rejected: ${reason ?? ''}`);
        else queued.add(id);
        if (deadline && state !== 'rejected' && isLessCertain(job, withDeadlines.get(submission)))
          withDeadlines.set(submission, job);
      }
    })
    .catch((error: unknown) => {
      throw explained(error, ids);
    });
  if (queued.count > 0 || rejected.count === 0)
    print(`Queued ${plural(queued.count, 'job')} again: ${queued.join(', ')}`);
  for (const [id, last] of [...withDeadlines].slice(0, MOST_DESCRIBED)) answerDeadline(id, last);
  if (rejected.count > 0) throw new GridlarkError('unmeetable', rejected.join('\n'));
}

/** Says what was promised for the retried jobs of one submission, by the one that is least certain. */
function answerDeadline(id: string, job: JobStatus): void {
  const { deadline, promise, expectedFinishAt } = job;
  const finish = whenText(expectedFinishAt);
  const expected = finish ? `; it should finish at ${finish}` : '';
  const advice = `; "gridlark update ${id} --deadline WHEN" asks for a later one`;
  if (promise)
    print(
      `Job ${id} is promised for ${whenText(deadline) ?? ''}: ${promiseText(job) ?? ''}${expected}`,
    );
  else if (Date.parse(deadline!) < Date.now())
    complain(
      `the deadline of job ${id} has passed, so it runs with no promise${expected}${advice}`,
    );
  else complain(`the deadline of job ${id} is not promised${expected}${advice}`);
}

function isLessCertain(job: JobStatus, than: JobStatus | undefined): boolean {
  if (!than) return true;
  const odds = (job.probability ?? 0) - (than.probability ?? 0);
  return odds < 0 || (odds === 0 && (job.expectedFinishAt ?? '') > (than.expectedFinishAt ?? ''));
}

function explained(error: unknown, ids: readonly string[]): unknown {
  if (error instanceof RefusalError) {
    const advice =
      'Nothing was queued. Pass other terms, such as a later --deadline, or --no-firm.';
    return new GridlarkError(error.code, `${refusalText(error.message, error)}\n${advice}`);
  }
  if (!(error instanceof NoAnswerError)) return error;
  return new GridlarkError(
    'failed',
    `the broker's answer was lost; "gridlark show ${ids[0]!}" says whether it was queued again`,
  );
}
