import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { batchJobText } from '../../api/job-text.ts';
import { formatGpus } from '../../model/gpus.ts';
import { formatDuration, formatSize, SECOND_MS } from '../../model/units.ts';
import {
  chanceText,
  commandLine,
  lateText,
  localTime,
  promiseText,
  riskField,
  runTime,
} from '../output/describe.ts';
import { withExample } from '../flags/readers.ts';
import { figure, printFields, printJson } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description('show all that is known of a job')
    .argument('<id>', 'a job, an array, or a task such as 12.3')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'show 12');
}

async function run(id: string, { json }: { json?: boolean }): Promise<void> {
  const job = await new Client().job(id);
  if (json) {
    printJson(job);
    return;
  }
  const latest = job.attempts.at(-1);
  printFields([
    ['Job', job.id],
    ['Name', job.name],
    ['User', job.user],
    ['State', job.state + (job.reason ? ` (${job.reason})` : '')],
    [
      'Tasks',
      Object.entries(job.tasks ?? {})
        .map(([state, count]) => `${count} ${state}`)
        .join(', '),
    ],
    ['Exit code', job.exitCode],
    ['Command', commandLine(job.command)],
    ['Directory', job.directory],
    ['Inputs', commandLine(job.inputs)],
    ['Outputs', commandLine(job.outputs)],
    ['Place', job.site && `${job.site}/${job.pool ?? ''}`],
    ['Slurm job', job.batchJobId],
    ['Node', job.node],
    ['CPUs', job.cpus],
    ['Nodes', job.nodes > 1 && job.nodes],
    ['Memory', job.memoryBytes > 0 && formatSize(job.memoryBytes)],
    ['GPUs', job.gpus > 0 && formatGpus(job.gpus, job.gpuType)],
    ['Features', job.features.join(', ')],
    ['Limit', job.limitSeconds && formatDuration(job.limitSeconds * SECOND_MS)],
    ['Priority', job.priority],
    ['After', job.after.join(', ')],
    ['Deadline', localTime(job.deadline)],
    [
      'Deadline asked',
      job.asked?.deadline !== job.deadline && localTime(job.asked?.deadline ?? null),
    ],
    ['Promise', promiseText(job)],
    ['Odds', chanceText(job)],
    riskField(job),
    ['Submitted', localTime(job.submittedAt)],
    ['Expected start', localTime(job.expectedStartAt)],
    ['Expected finish', localTime(job.expectedFinishAt)],
    ['Based on', job.basis],
    ['Started', localTime(job.startedAt)],
    ['Finished', localTime(job.finishedAt)],
    ['Ended', lateText(job)],
    ['Run time', runTime(job)],
    ['Budget', job.budget !== null && figure(job.budget)],
    ['Cost', job.cost > 0 && figure(job.cost)],
    ...(job.attempts.length > 1 || (latest && job.site === null) ? job.attempts : []).map(
      ({ number, site, outcome, reason, ...attempt }): [string, string] => [
        `Attempt ${number}`,
        `${outcome ?? job.state} at ${[site, batchJobText(attempt)].filter(Boolean).join(', ')}${reason ? ` (${reason})` : ''}`,
      ],
    ),
    ['Output', latest?.stdoutPath],
    ['Errors', latest?.stderrPath],
  ]);
}
