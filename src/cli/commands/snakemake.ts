/** Gridlark's side of Snakemake's cluster-generic executor. `gridlark-cancel` is the third part. */
import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { readFileAs } from '../../formats/text.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { throughRestarts, warnOfRetry } from '../wait/follow.ts';
import { requestContext } from '../submit/context.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';
import { workOfJobscript } from '../snakemake/jobscript.ts';

export function define(command: Command): void {
  command.description("let Snakemake's cluster-generic executor use the broker");
  const profile = command
    .command('profile')
    .description("print the path to give to Snakemake's --profile")
    .action(() => print(fileURLToPath(new URL('../profiles/snakemake', import.meta.url))));
  const submitting = command
    .command('submit')
    .description("queue a jobscript with its rule's resources, and print the id")
    .argument('<jobscript>')
    .action(submit);
  const asking = command
    .command('status')
    .description('print running, success or failed')
    .argument('<id>')
    .action(async (id: string) => print(await statusOf(id)));
  withExample(command, 'snakemake profile');
  withExample(profile, 'snakemake profile');
  withExample(submitting, 'snakemake submit jobscript.sh');
  withExample(asking, 'snakemake status 12');
}

async function submit(path: string): Promise<void> {
  const work = readFileAs(path, workOfJobscript);
  const command = ['/bin/sh', resolve(path)];
  const request = { ...requestContext(), ...work, command, bestEffort: true };
  const options = { idempotencyKey: randomUUID(), onRetry: warnOfRetry };
  print((await throughRestarts(() => new Client().submit(request, options))).id);
}

/** A job's state in Snakemake's words. Jobs outlive their broker, so with no broker they count as running. */
async function statusOf(id: string): Promise<'running' | 'success' | 'failed'> {
  try {
    const { state } = (await new Client().jobs({ id, changedAfter: 0 }))[0]!;
    return !isFinal(state) ? 'running' : state === 'completed' ? 'success' : 'failed';
  } catch (error) {
    if (!(error instanceof GridlarkError)) throw error;
    complain(error.message);
    return error.code === 'unreachable' || error.code === 'failed' ? 'running' : 'failed';
  }
}
