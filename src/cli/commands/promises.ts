import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { PromiseScore } from '../../api/promise-score.ts';
import { formatSeconds } from '../../model/units.ts';
import { withExample } from '../flags/readers.ts';
import { localTime, promiseText } from '../output/describe.ts';
import { figure, percent, print, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

const COLUMNS = ['made', 'kept', 'broken', 'open', 'void'] as const;

export function define(command: Command): void {
  command
    .description('show what was promised, kept and broken, and how the stated odds came out')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'promises');
}

async function run({ json }: { json?: boolean }): Promise<void> {
  const score = await new Client().promises();
  if (json) {
    printJson(score);
    return;
  }
  const rows = [
    ['firm', score.firm],
    ['likely', score.likely],
    ['all', score],
  ] as const;
  printTable([
    ['PROMISES', ...COLUMNS.map((column) => column.toUpperCase())],
    ...rows.map(([kind, counts]) => [kind, ...COLUMNS.map((column) => counts[column])]),
  ]);
  if (score.void > 0)
    print(
      'A promise is void if its job failed, was cancelled or got other terms before its deadline.',
    );
  printOdds(score);
  printBroken(score);
}

function printOdds({ calibration }: PromiseScore): void {
  if (calibration.length === 0) return;
  print('');
  printTable([
    ['STATED ODDS', 'DEADLINES', 'MEAN ODDS', 'MET'],
    ...calibration.map(({ from, to, jobs, meanChance, shareMet }) => [
      from === to ? '100%' : `${figure(100 * from)}-${figure(100 * to)}%`,
      jobs,
      percent(meanChance),
      percent(shareMet),
    ]),
  ]);
}

function printBroken({ latestBroken }: PromiseScore): void {
  if (latestBroken.length === 0) return;
  print('');
  printTable([
    ['LATEST BROKEN', 'PROMISE', 'DEADLINE', 'LATE BY', 'STATE NOW', 'NAME'],
    ...latestBroken.map((job) => [
      job.id,
      promiseText(job),
      localTime(job.deadline),
      formatSeconds(job.lateSeconds),
      job.state,
      job.name,
    ]),
  ]);
}
