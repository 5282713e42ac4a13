import { Option, type Command } from 'commander';
import { Client } from '../../api/client.ts';
import { JOB_STATES, type JobState } from '../../model/job.ts';
import { some } from '../../model/words.ts';
import { localTime, promiseText, runTime } from '../describe.ts';
import { withExample } from '../options.ts';
import { complain, printJson } from '../output.ts';
import { printTable } from '../table.ts';

export function define(command: Command): void {
  command
    .description('list jobs, finished ones included')
    .addOption(new Option('--state <state>', 'only jobs in this state').choices(JOB_STATES))
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'jobs --state running');
}

async function run({ state, json }: { state?: JobState; json?: boolean }): Promise<void> {
  const jobs = await new Client().jobs({ state });
  if (json) {
    printJson(jobs);
    return;
  }
  printTable([
    [
      'ID',
      'STATE',
      'EXIT',
      'SITE',
      'CPUS',
      'TIME',
      'EXPECTED START',
      'EXPECTED FINISH',
      'DEADLINE',
      'PROMISE',
      'NAME',
    ],
    ...jobs.map((job) => [
      job.id,
      job.state,
      job.exitCode,
      job.site,
      job.cpus,
      runTime(job),
      localTime(job.expectedStartAt),
      localTime(job.expectedFinishAt),
      localTime(job.deadline),
      job.atRisk ? `${promiseText(job) ?? ''}, at risk` : promiseText(job),
      job.name,
    ]),
  ]);
  const risks = jobs.flatMap(({ id, riskReason }) =>
    riskReason ? `job ${id} is at risk: ${riskReason}` : [],
  );
  if (risks.length > 0) complain(some(risks, 5, '\n'));
}
