import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { NoAnswerError } from '../../api/idempotency.ts';
import { RefusalError } from '../../api/refusal-error.ts';
import { GridlarkError } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { FirstFew } from '../output/first-few.ts';
import { optionsInFlags, withJobOptionFlags } from '../flags/job-request.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';
import { refusalText } from '../submit/quote-text.ts';

export function define(command: Command): void {
  command
    .description('queue again, under the same ids, jobs that did not complete')
    .argument('<ids...>', 'jobs, arrays or tasks; the options replace what they asked for');
  withJobOptionFlags(command).action(run);
  withExample(command, 'retry 12 --time 4h');
}

async function run(ids: string[], flags: object): Promise<void> {
  const [queued, rejected] = [new FirstFew(), new FirstFew()];
  await new Client()
    .retryInParts(ids, optionsInFlags(flags), (jobs) => {
      for (const { id, firm, state, reason } of jobs) {
        if (firm && state === 'rejected') rejected.add(`job ${id} is rejected: ${reason ?? ''}`);
        else queued.add(id);
      }
    })
    .catch((error: unknown) => {
      if (error instanceof RefusalError) {
        const advice =
          'Nothing was queued. Pass other terms, such as a later --deadline, or --no-firm.';
        throw new GridlarkError(error.code, `${refusalText(error.message, error)}\n${advice}`);
      }
      if (!(error instanceof NoAnswerError)) throw error;
      throw new GridlarkError(
        'failed',
        `the broker's answer was lost; "gridlark show ${ids[0]!}" says whether it was queued again`,
      );
    });
  if (queued.count > 0 || rejected.count === 0)
    print(`Queued ${plural(queued.count, 'job')} again: ${queued.join(', ')}`);
  if (rejected.count > 0) throw new GridlarkError('unmeetable', rejected.join('\n'));
}
