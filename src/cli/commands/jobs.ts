import { Option, type Command } from 'commander';
import { Client } from '../../api/client.ts';
import { JOB_STATES, type JobState } from '../../model/job.ts';
import { localTime, runTime } from '../describe.ts';
import { withExample } from '../options.ts';
import { printJson } from '../output.ts';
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
    ['ID', 'STATE', 'EXIT', 'SITE', 'CPUS', 'TIME', 'DEADLINE', 'PROMISE', 'NAME'],
    ...jobs.map((job) => [
      job.id,
      job.state,
      job.exitCode,
      job.site,
      job.cpus,
      runTime(job),
      localTime(job.deadline),
      job.promise,
      job.name,
    ]),
  ]);
}
