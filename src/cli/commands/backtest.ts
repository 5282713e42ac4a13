import type { Command } from 'commander';
import { writeBacktest } from '../../formats/results.ts';
import type { BacktestSummary } from '../../model/backtest.ts';
import { at } from '../../model/errors.ts';
import { formatSeconds } from '../../model/units.ts';
import { caveatsOf, headlineOf, shortfallsOf } from '../../report/backtest-text.ts';
import { formatShare } from '../../report/charts/format.ts';
import { backtest } from '../../simulator/backtest/backtest.ts';
import { atLeast, list, withExample } from '../flags/readers.ts';
import { loadWorkload } from '../flags/workload-input.ts';
import { skipReport } from '../output/describe.ts';
import { makeOutDirectory } from '../output/directory.ts';
import { figure, print, printFields, printJson } from '../output/print.ts';
import { withProgressBar } from '../output/progress-bar.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { printTable } from '../output/table.ts';

interface Flags extends ReportFlags {
  readonly columns?: readonly string[];
  readonly jobs?: number;
}

export function define(command: Command): void {
  command
    .description('test the forecasts of queue waits against the waits that a cluster log records')
    .argument('<log>', "SWF or sacct's output, plain or gzipped")
    .option('--jobs <n>', 'take only the first so many jobs', atLeast(1))
    .option('--columns <a,b>', 'the columns of a log that has no header', list)
    .option('--out <dir>', 'write waits.csv, summary.json and report.html there')
    .option('--json', 'print the summary as JSON')
    .action(run);
  withReportFlag(command);
  withExample(command, 'backtest sacct.txt --out results');
}

async function run(path: string, flags: Flags): Promise<void> {
  const writeReport = await prepareReport(flags);
  const workload = loadWorkload(path, flags);
  const { waits, summary } = withProgressBar((onProgress) =>
    at(path, () => backtest(workload, { jobs: flags.jobs, onProgress })),
  );
  if (flags.out !== undefined) {
    makeOutDirectory(flags.out);
    writeBacktest(flags.out, waits, summary);
  }
  if (flags.json) printJson(summary);
  else printSummary(summary);
  await writeReport?.(() => ({ kind: 'backtest', file: path, summary }));
}

function printSummary(summary: BacktestSummary): void {
  const { scored, firstTenth } = summary;
  printFields([
    ['Jobs', figure(summary.jobs)],
    ['Skipped', skipReport(summary.skippedByReason)],
    ['Typical wait', formatSeconds(scored.typicalWait)],
    ['Pinball loss', figure(scored.loss)],
  ]);
  print('');
  printTable([
    ['BOUND', 'HELD', 'TYPICAL BOUND', 'HELD IN FIRST TENTH'],
    ...scored.bounds.map(({ level, held, typical }, index) => [
      formatShare(level),
      formatShare(held),
      formatSeconds(typical),
      formatShare(firstTenth.bounds[index]!.held),
    ]),
  ]);
  print(['', headlineOf(scored), ...shortfallsOf(scored), ...caveatsOf(summary)].join('\n'));
}
