import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { plural, listSome } from '../../model/words.ts';
import { FirstFew } from '../output/first-few.ts';
import { throughRestarts } from '../wait/follow.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';

const LOOK_SECONDS = 1;

export function define(command: Command): void {
  command
    .description('cancel jobs, and those that depend on them')
    .argument('<ids...>', 'jobs, arrays or tasks')
    .option('--no-wait', 'return without waiting for running jobs to stop')
    .action(run);
  withExample(command, 'cancel 12 13.4');
}

async function run(ids: string[], { wait }: { wait: boolean }): Promise<void> {
  const client = new Client();
  const cancelled = new FirstFew();
  const stopping: JobStatus[] = [];
  await client.cancelInParts(ids, (jobs) => {
    for (const job of jobs) {
      cancelled.add(job.id);
      if (!isFinal(job.state)) stopping.push(job);
    }
  });
  if (cancelled.count === 0) {
    complain(`nothing to cancel: ${listSome(ids)} had already ended`);
    return;
  }
  if (wait) await waitForStops(client, stopping);
  print(`Cancelled ${plural(cancelled.count, 'job')}: ${cancelled.join(', ')}`);
}

/** Waits for running jobs to stop, except at a site that is out of reach, which may take as long as its grace. */
async function waitForStops(client: Client, jobs: readonly JobStatus[]): Promise<void> {
  const silent = new Set<string | null>();
  for (let job of jobs) {
    while (!isFinal(job.state) && !silent.has(job.site)) {
      const filter = { id: job.id, changedAfter: job.revision, waitSeconds: LOOK_SECONDS };
      const [changed] = await throughRestarts(() => client.jobs(filter));
      job = changed ?? job;
      if (changed) continue;
      const site = (await throughRestarts(() => client.sites())).find(
        ({ name }) => name === job.site,
      );
      // A faulty site cannot start jobs, but it answers, and can stop them.
      if (!site || site.state === 'up' || site.state === 'faulty') continue;
      silent.add(site.name);
      complain(`${site.name} is out of reach, so the jobs there will be stopped when it answers`);
    }
  }
}
