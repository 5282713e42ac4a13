import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { totalOf } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description('give a site no new work, and let its jobs finish')
    .argument('<site>')
    .action(run);
  withExample(command, 'drain campus');
}

async function run(name: string): Promise<void> {
  const { pools } = await new Client().drain(name);
  const jobs = totalOf(pools, (pool) => pool.runningJobs);
  print(`${name} gets no new work until it is resumed; it still has ${plural(jobs, 'job')}`);
}
