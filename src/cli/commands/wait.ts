import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { badInput } from '../../model/errors.ts';
import { withExample } from '../flags/readers.ts';
import { warningOfMisses } from '../wait/miss-warnings.ts';
import { waitForEnd } from '../wait/wait-for-end.ts';

export function define(command: Command): void {
  command
    .description('wait for jobs to end, and fail if any did not complete')
    .argument('[ids...]', 'jobs, arrays or tasks')
    .option('--all', 'every job that "gridlark jobs --all" lists')
    .action(run);
  withExample(command, 'wait 12 13');
}

async function run(ids: string[], { all = false }: { all?: boolean }): Promise<void> {
  if (all === ids.length > 0) throw badInput('name the jobs to wait for, or else pass --all');
  const client = new Client();
  // A mistyped id should not come to light only after hours of waiting for the others.
  for (const id of ids) await client.jobs({ id, limit: 1, changedAfter: 0 });
  const wanted = all ? [undefined] : ids;
  await warningOfMisses(client, { filters: wanted.map((id) => ({ id })) }, async () => {
    for (const id of wanted) await waitForEnd(client, id);
  });
}
