import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { followToEnd, reportShortfalls } from '../follow.ts';
import { needsOf, submitterContext, withNeedFlags, type NeedFlags } from '../need-flags.ts';
import { list, withExample } from '../options.ts';
import { complain, print } from '../output.ts';

interface Flags extends NeedFlags {
  readonly name?: string;
  readonly array?: string;
  readonly after?: string[];
  readonly bestEffort?: boolean;
  readonly parsable?: boolean;
  readonly wait?: boolean;
}

export function define(command: Command): void {
  command
    .description('queue a command')
    .usage('[options] -- <command> [args...]')
    .argument('<command...>', 'the program and its arguments, which no shell will read')
    .passThroughOptions()
    .option('--name <name>', "(default: the program's)");
  withNeedFlags(command)
    .option(
      '--array <tasks>',
      'run a task for each number, such as 1-100, or 1-100%10 for ten at a time',
    )
    .option('--after <ids>', 'wait for these jobs to complete', list)
    .option('--best-effort', 'queue the job even if its deadline or budget cannot be met')
    .option('--parsable', 'print only the id')
    .option('--wait', 'return when the job has ended, and fail if it did')
    .action(run);
  withExample(command, 'submit --cpus 4 --time 2h --deadline 17:00 -- python train.py --epochs 10');
}

async function run(command: string[], flags: Flags): Promise<void> {
  const { name, array, after, bestEffort } = flags;
  const client = new Client();
  const job = await client
    .submit({ ...needsOf(flags), ...submitterContext(), command, name, array, after, bestEffort })
    .catch((error: unknown) => {
      if (!(error instanceof GridlarkError && error.code === 'unmeetable')) throw error;
      throw new GridlarkError(error.code, `${error.message}; change that, or pass --best-effort`);
    });

  const tasks = Object.values(job.tasks ?? {}).reduce((sum, count) => sum + count, 0);
  print(
    flags.parsable ? job.id : `Submitted job ${job.id}${job.tasks ? `, an array of ${tasks}` : ''}`,
  );
  if (flags.wait) reportShortfalls(await followToEnd(client, { id: job.id }));
  else if (isFinal(job.state) && job.reason)
    complain(`job ${job.id} is ${job.state}: ${job.reason}`);
}
