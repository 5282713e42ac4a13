import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../options.ts';

export function define(command: Command): void {
  command
    .description('write the jobs that have run as a workload, for "simulate" and "compare"')
    .option('--out <file>', '(default: standard output)')
    .action(run);
  withExample(command, 'export --out history.csv');
}

async function run({ out }: { out?: string }): Promise<void> {
  const csv = await new Client().history();
  if (out === undefined) process.stdout.write(csv);
  else writeFileSync(out, csv);
}
