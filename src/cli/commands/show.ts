import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { printFields, printJson } from '../output/print.ts';
import { jobFields } from '../show/fields.ts';

export function define(command: Command): void {
  command
    .description('show all that is known of a job or an array')
    .argument('<id>', 'a job, an array, or a task such as 12.3')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'show 12');
}

async function run(id: string, { json }: { json?: boolean }): Promise<void> {
  const job = await new Client().job(id);
  if (json) printJson(job);
  else printFields(jobFields(job));
}
