import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { figure, print, printable, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

export function define(command: Command): void {
  command
    .description('say why a job is waiting, or why it ran where it did')
    .argument('<id>', 'a job, an array or a task')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'explain 12');
}

async function run(id: string, { json }: { json?: boolean }): Promise<void> {
  const explanation = await new Client().explain(id);
  if (json) {
    printJson(explanation);
    return;
  }
  const { state, reason, pools } = explanation;
  print(`Job ${explanation.id} (${state}): ${printable(reason)}.\n`);
  const scored = pools.some(({ score }) => score !== null);
  printTable([
    ['POOL', ...(scored ? ['SCORE'] : []), 'VERDICT'],
    ...pools.map(({ site, pool, chosen, score, refusal }) => [
      `${site}/${pool}`,
      ...(scored ? [score === null ? null : figure(score)] : []),
      refusal
        ? `${refusal.temporary ? 'not yet' : 'never'}: ${refusal.reason}`
        : chosen
          ? 'chosen'
          : 'fits',
    ]),
  ]);
}
