import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { fitText, localTime, riskField, standingText } from '../output/describe.ts';
import { figure, print, printable, printFields, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

interface Flags {
  readonly verbose?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('say why a job is waiting, or why it ran where it did')
    .argument('<id>', 'a job, an array or a task')
    .option('--verbose', "add the policy's own account: its strategy, and each pool's score")
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'explain 12');
}

async function run(id: string, { json, verbose }: Flags): Promise<void> {
  const explanation = await new Client().explain(id);
  if (json) {
    printJson(explanation);
    return;
  }
  const { state, reason, summary = reason, pools, expectedSite, expectedPool } = explanation;
  const standing = [state, standingText(explanation)].filter(Boolean).join(', ');
  print(`Job ${explanation.id} (${standing}): ${printable(summary)}.\n`);
  if (verbose && reason !== summary) print(`In full: ${printable(reason)}.\n`);
  if (explanation.expectedFinishAt ?? explanation.riskReason) {
    printFields([
      ['Expected start', localTime(explanation.expectedStartAt)],
      ['Expected finish', localTime(explanation.expectedFinishAt)],
      ['Deadline', localTime(explanation.deadline ?? null)],
      riskField(explanation),
      ['Expected place', expectedSite && `${expectedSite}/${expectedPool ?? ''}`],
      ['Based on', explanation.basis],
    ]);
    print('');
  }
  const scored = verbose && pools.some(({ score }) => score !== null);
  printTable([
    ['POOL', ...(scored ? ['SCORE'] : []), 'VERDICT'],
    ...pools.map(({ site, pool, chosen, score, refusal }) => [
      `${site}/${pool}`,
      ...(scored ? [score === null ? null : figure(score)] : []),
      refusal
        ? `${refusal.temporary ? 'not yet' : 'never'}: ${refusal.reason}`
        : chosen
          ? 'chosen'
          : fitText(explanation),
    ]),
  ]);
}
