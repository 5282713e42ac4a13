import { once } from 'node:events';
import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { throughRestarts } from '../wait/follow.ts';
import { withExample } from '../flags/readers.ts';
import { complain } from '../output/print.ts';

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
    else if (follow) await followLogs(client, job.id);
    else await copier(client, job.id, job.attempt)();
  }
}

/** Prints the present attempt, or else the next, and then each later one. */
async function followLogs(client: Client, id: string): Promise<void> {
  const first = await throughRestarts(() => client.job(id));
  const awaitsAttempt = !isFinal(first.state) && first.attempts.at(-1)?.outcome !== null;
  let attempt = first.attempt + Number(awaitsAttempt);
  let copyMore = copier(client, id, attempt);
  // The state is read before the output, so nothing written before the end is missed.
  for (let job: JobStatus = first; ;) {
    while (attempt < job.attempt) {
      await copyMore();
      copyMore = copier(client, id, ++attempt);
      complain(`job ${id}, attempt ${attempt}`);
    }
    // Until an attempt begins, a file that its script names may hold an earlier one's output.
    if (job.state !== 'queued') await copyMore();
    if (isFinal(job.state)) return;
    const filter = { id, changedAfter: job.revision, waitSeconds: POLL_SECONDS };
    job = (await throughRestarts(() => client.jobs(filter)))[0] ?? job;
  }
}

/** Each call of the result prints what the attempt has written since the last. */
function copier(client: Client, id: string, attempt: number): () => Promise<void> {
  const offsets = { stdout: 0, stderr: 0 };
  return async () => {
    for (const stream of ['stdout', 'stderr'] as const) {
      const next = () =>
        throughRestarts(() => client.log(id, { stream, attempt, offset: offsets[stream] }));
      for (let piece = await next(); piece.length > 0; piece = await next()) {
        offsets[stream] += piece.length;
        if (!process[stream].write(piece)) await once(process[stream], 'drain');
      }
    }
  };
}
