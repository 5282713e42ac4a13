import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { isFinal } from '../../model/job.ts';
import { plural, some } from '../../model/words.ts';
import { followToEnd } from '../follow.ts';
import { withExample } from '../options.ts';
import { complain, print } from '../output.ts';

export function define(command: Command): void {
  command
    .description('cancel jobs, and those that depend on them')
    .argument('<ids...>', 'jobs, arrays or tasks')
    .option('--no-wait', 'return without waiting for running jobs to stop')
    .action(run);
  withExample(command, 'cancel 12 13.4');
}

async function run(ids: string[], { wait }: { wait: boolean }): Promise<void> {
  const client = new Client();
  const jobs = await client.cancel(ids);
  if (jobs.length === 0) {
    complain(`nothing to cancel: ${some(ids)} had already ended`);
    return;
  }
  for (const { id, state } of jobs) if (wait && !isFinal(state)) await followToEnd(client, { id });
  print(`Cancelled ${plural(jobs.length, 'job')}: ${some(jobs.map((job) => job.id))}`);
}
