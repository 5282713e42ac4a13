import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description('open the dashboard in a browser, signed in')
    .option('--print', 'only print the link')
    .action(run);
  withExample(command, 'open');
}

async function run(flags: { print?: boolean }): Promise<void> {
  const link = await new Client().signInLink();
  print(link);
  if (flags.print) return;
  complain('opening a browser; the link works once, within five minutes');
  // A browser that starts now would keep this environment for as long as it runs.
  delete process.env.GRIDLARK_TOKEN;
  const { default: open } = await import('open');
  await open(link);
}
