import type { Command } from 'commander';
import type { ReadOptions } from '../../formats/workload.ts';
import { formatSeconds } from '../../model/units.ts';
import { totalSkipped } from '../../model/workload.ts';
import { classify } from '../../simulator/classes.ts';
import { hasPartitions } from '../../simulator/logged-grid.ts';
import { skipReport } from '../output/describe.ts';
import { atLeast, withExample } from '../flags/readers.ts';
import { figure, print, printFields, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';
import { loadWorkload, withReadFlags, WORKLOAD_ARGUMENT } from '../flags/workload-input.ts';

export function define(command: Command): void {
  withReadFlags(command)
    .description('describe a cluster log, and sort its jobs into light, medium and heavy')
    .argument(...WORKLOAD_ARGUMENT)
    .option('--first <n>', 'look at only the first usable jobs', atLeast(1))
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'inspect examples/replay/week.csv --first 100');
}

function run(path: string, flags: ReadOptions & { first?: number; json?: boolean }): void {
  const workload = loadWorkload(path, flags);
  const cpus = hasPartitions(workload) ? undefined : workload.cpus;
  // The same jobs that `simulate` would replay on the log's own machine.
  const fitting = workload.jobs.filter((job) => job.cpus <= (cpus ?? Infinity));
  const tooWide = workload.jobs.length - fitting.length;
  const skippedByReason = {
    ...workload.skipped,
    ...(tooWide > 0 && { 'fits no pool (size)': tooWide }),
  };
  const jobs = fitting.slice(0, flags.first);
  const classes = classify(jobs);
  const users = new Set(jobs.flatMap((job) => job.user ?? [])).size;

  if (flags.json) {
    const skipped = totalSkipped(skippedByReason);
    printJson({ jobs: jobs.length, skipped, skippedByReason, users, cpus: cpus ?? null, classes });
    return;
  }
  printFields([
    ['Jobs', figure(jobs.length)],
    ['Skipped', skipReport(skippedByReason)],
    ['Users', users > 0 && figure(users)],
    ['Machine', cpus && `${figure(cpus)} CPUs`],
  ]);
  const duration = (seconds: number | null) => (seconds === null ? null : formatSeconds(seconds));
  print('');
  printTable([
    ['CLASS', 'JOBS', 'SHORTEST', 'LONGEST'],
    ...classes.map((of) => [
      of.name,
      figure(of.jobs),
      duration(of.minRuntime),
      duration(of.maxRuntime),
    ]),
  ]);
}
