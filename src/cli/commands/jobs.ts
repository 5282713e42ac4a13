import { Option, type Command } from 'commander';
import { Client } from '../../api/client.ts';
import { badInput } from '../../model/errors.ts';
import { JOB_STATES } from '../../model/job.ts';
import { list, withExample } from '../flags/readers.ts';
import { filtersOf, type FilterFlags } from '../jobs/filters.ts';
import { printOverview } from '../jobs/overview.ts';
import { printTasks } from '../jobs/task-table.ts';
import { watchOverview, watchTasks } from '../jobs/watch.ts';

interface Flags extends FilterFlags {
  readonly id?: string[];
  readonly all?: boolean;
  readonly tasks?: boolean;
  readonly watch?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('list unfinished and recent jobs; in a pipe or as JSON, every job and task')
    .argument('[ids...]', 'only these jobs, arrays or tasks')
    .option('--id <ids>', 'the same, with commas between them', list)
    .option('--name <pattern>', 'only jobs of this name, in which * stands for any text')
    .addOption(
      new Option('--state <state>', 'only jobs in this state').choices([
        ...JOB_STATES,
        'held',
        'skipped',
      ]),
    )
    .option('--user <name>', "only this user's jobs")
    .option('--all', 'leave out no old job')
    .option('--tasks', 'a row for each task, as in a pipe')
    .option('--watch', 'keep the list up to date, until Ctrl-C')
    .option('--json', 'print JSON')
    .action(run);
  withExample(
    command,
    'jobs --watch',
    "jobs --name 'fit*' --all",
    'jobs 12 --tasks --state failed',
  );
}

async function run(ids: string[], flags: Flags): Promise<void> {
  const { all = false, tasks, watch, json = false } = flags;
  if (flags.id?.length === 0) throw badInput('--id needs the id of a job');
  const client = new Client();
  const filters = filtersOf([...ids, ...(flags.id ?? [])], flags);
  if (json || tasks || !process.stdout.isTTY)
    await (watch ? watchTasks : printTasks)(client, filters, json);
  else await (watch ? watchOverview : printOverview)(client, filters, all);
}
