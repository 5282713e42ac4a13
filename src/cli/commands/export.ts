import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { printPieces } from '../output/print.ts';
import { replaceFile } from '../output/replace-file.ts';

export function define(command: Command): void {
  command
    .description('write the jobs that have run as a workload, for "simulate" and "compare"')
    .option('--out <file>', '(default: standard output)')
    .action(run);
  withExample(command, 'export --out history.csv');
}

async function run({ out }: { out?: string }): Promise<void> {
  const csv = new Client().historyPieces();
  await (out === undefined ? printPieces(csv) : replaceFile(out, csv));
}
