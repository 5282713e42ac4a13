import { once } from 'node:events';
import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { throughRestarts } from '../follow.ts';
import { withExample } from '../options.ts';
import { complain } from '../output.ts';

const POLL_SECONDS = 0.2;

export function define(command: Command): void {
  command
    .description("print a job's standard output and standard error, each to its like")
    .argument('<id>', 'a job, a task, or an array for all its tasks in turn')
    .option('-f, --follow', 'go on until the job ends')
    .action(run);
  withExample(command, 'logs 12 --follow');
}

async function run(id: string, { follow = false }: { follow?: boolean }): Promise<void> {
  const client = new Client();
  const jobs = await client.jobs({ id });
  for (const job of jobs) {
    if (jobs.length > 1) complain(`task ${job.id}`);
    if (job.attempt === 0 && (!follow || isFinal(job.state)))
      complain(`job ${job.id} is ${job.state}, and has not run`);
    else await copyLogs(client, job, follow);
  }
}

async function copyLogs(client: Client, first: JobStatus, follow: boolean): Promise<void> {
  const { id } = first;
  let offsets = { stdout: 0, stderr: 0 };
  // The state is read before the output, so nothing written before the end is missed.
  for (let job = first; ;) {
    // A job that waits to run again still has its last attempt's output, which is not what to follow.
    for (const stream of follow && job.state === 'queued' ? [] : (['stdout', 'stderr'] as const)) {
      const next = () => throughRestarts(() => client.log(id, { stream, offset: offsets[stream] }));
      for (let piece = await next(); piece.length > 0; piece = await next()) {
        offsets[stream] += piece.length;
        if (!process[stream].write(piece)) await once(process[stream], 'drain');
      }
    }
    if (!follow || isFinal(job.state)) return;
    const filter = { id, changedAfter: job.revision, waitSeconds: POLL_SECONDS };
    const [changed = job] = await throughRestarts(() => client.jobs(filter));
    if (changed.attempt !== job.attempt) offsets = { stdout: 0, stderr: 0 };
    job = changed;
  }
}
