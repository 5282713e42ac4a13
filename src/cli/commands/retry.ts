import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { plural, some } from '../../model/words.ts';
import { needsOf, withNeedFlags, type NeedFlags } from '../need-flags.ts';
import { withExample } from '../options.ts';
import { print } from '../output.ts';

export function define(command: Command): void {
  command
    .description('queue again, under the same ids, jobs that did not complete')
    .argument('<ids...>', 'jobs, arrays or tasks; the options replace what they asked for');
  withNeedFlags(command).action(run);
  withExample(command, 'retry 12 --time 4h');
}

async function run(ids: string[], flags: NeedFlags): Promise<void> {
  const jobs = await new Client().retry(ids, needsOf(flags));
  print(`Queued ${plural(jobs.length, 'job')} again: ${some(jobs.map((job) => job.id))}`);
}
