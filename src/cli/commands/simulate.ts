import type { Command } from 'commander';
import { writeResults } from '../../formats/results.ts';
import { backgroundWarnings } from '../../model/background-warnings.ts';
import type { Summary } from '../../model/results.ts';
import { formatCost, formatSeconds } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { watched } from '../../policies/shared/insight.ts';
import { digestOf } from '../../simulator/digest/digest.ts';
import { skipReport } from '../output/describe.ts';
import { makeOutDirectory } from '../output/directory.ts';
import { failuresOf, withFailureFlags, type FailureFlags } from '../flags/failures.ts';
import { offerInferredGrid } from '../output/inferred-grid.ts';
import { withExample } from '../flags/readers.ts';
import { complain, figure, percent, print, printFields, printJson } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { choosePolicy, type PolicyFlags } from '../../wiring/policy-choice.ts';
import { predictionFields, printCalibration, promiseFields } from '../output/promise-report.ts';
import { withProgressBar } from '../output/progress-bar.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { printTable } from '../output/table.ts';
import {
  loadReplayInput,
  replayFile,
  withReplayInput,
  type ReplayFlags,
} from '../flags/workload-input.ts';

type Flags = PolicyFlags & ReplayFlags & FailureFlags & ReportFlags;

export function define(command: Command): void {
  withReplayInput(command.description('replay a cluster log under a policy'));
  withFailureFlags(withPolicyFlags(command))
    .option('--out <dir>', 'write jobs.csv, summary.json and report.html there')
    .option('--json', 'print the summary as JSON')
    .action(run);
  withReportFlag(command);
  withExample(
    command,
    'simulate examples/replay/week.csv --grid examples/replay/grid.yaml --policy easy --out results',
    'simulate sacct.txt --out results',
  );
}

async function run(path: string, flags: Flags): Promise<void> {
  const failures = failuresOf(flags);
  const choice = await choosePolicy(flags);
  const { policy, instance } = watched(choice.policy);
  const writeReport = await prepareReport(flags);
  const { workload, grid, isInferred } = loadReplayInput(path, flags);
  const { jobs, summary } = withProgressBar((onProgress) =>
    replayFile(path, workload, {
      ...choice,
      policy,
      grid,
      failures,
      onProgress,
      onRefusal: flags.onRefusal,
    }),
  );
  if (flags.out !== undefined) makeOutDirectory(flags.out);
  backgroundWarnings([summary]).forEach(complain);
  if (isInferred) offerInferredGrid(grid, flags.out);
  const reported = writeReport?.(() => ({
    kind: 'replay',
    file: path,
    summary,
    digest: digestOf(jobs, grid, instance().insight?.()),
  }));
  if (flags.out !== undefined) writeResults(flags.out, jobs, summary);
  if (flags.json) printJson(summary);
  else printSummary(summary);
  await reported;
}

function failureFields(failures: Summary['failures']): [string, string][] {
  if (!failures) return [];
  return [
    ['Outages', figure(failures.outages)],
    ['Stalls', figure(failures.stalls)],
    ['Attempts rescheduled', figure(failures.requeued)],
    ['Jobs lost', figure(failures.lost)],
  ];
}

function printSummary(summary: Summary): void {
  const { deadlines, refusals, sites, backgrounds, cutAtLimit, jobsWithoutLimit } = summary;
  const unfinished = summary.jobs - summary.completed;
  printFields([
    ['Policy', summary.policy],
    [
      'Jobs',
      figure(summary.jobs) + (unfinished > 0 ? ` (${figure(unfinished)} did not complete)` : ''),
    ],
    ['Skipped', skipReport(summary.skippedByReason)],
    ['Makespan', formatSeconds(summary.makespan)],
    ['Mean wait', formatSeconds(summary.meanWait)],
    ['99th-percentile wait', formatSeconds(summary.p99Wait)],
    ['Longest wait', formatSeconds(summary.maxWait)],
    ['Bounded slowdown', figure(summary.meanBoundedSlowdown)],
    ['Utilisation', percent(summary.utilisation)],
    ['Load deviation', `${(100 * summary.loadDeviation).toFixed(1)} points`],
    [
      'Deadlines met',
      deadlines.total === 0
        ? 'none set'
        : `${figure(deadlines.met)} of ${figure(deadlines.total)} (${percent(deadlines.met / deadlines.total)})`,
    ],
    ...promiseFields(summary.promises),
    ['Counter-offers taken', refusals?.offersAccepted ? figure(refusals.offersAccepted) : null],
    ['Withdrawn', refusals?.withdrawn ? figure(refusals.withdrawn) : null],
    ...failureFields(summary.failures),
    ...predictionFields(summary.prediction),
    ['Cost', formatCost(summary.cost)],
  ]);
  printCalibration(summary.promises);
  if (sites.length > 1) {
    print('');
    printTable([
      ['SITE', 'JOBS', 'UTILISATION', 'COST'],
      ...sites.map((site) => [
        site.name,
        figure(site.jobs),
        percent(site.utilisation),
        formatCost(site.cost),
      ]),
    ]);
  }
  if (backgrounds) {
    print("\nThose figures count your jobs alone. Other people's were:\n");
    printTable([
      ['SITE', 'JOBS', 'UTILISATION'],
      ...backgrounds.map(({ site, jobs, utilisation }) => [
        site,
        figure(jobs),
        percent(utilisation),
      ]),
    ]);
  }
  if (cutAtLimit > 0) print(`\nThe run time of ${plural(cutAtLimit, 'job')} was cut at the limit.`);
  if (jobsWithoutLimit > 0) {
    const which = summary.perfectEstimates
      ? 'The log has no limits'
      : `${plural(jobsWithoutLimit, 'job')} had no limit`;
    print(
      `\n${which}, so the policy had perfect estimates${summary.perfectEstimates ? '' : ' for those'}.`,
    );
  }
}
