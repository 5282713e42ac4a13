import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';

export function define(command: Command): void {
  command.description('let a drained site take work again').argument('<site>').action(run);
  withExample(command, 'resume campus');
}

async function run(name: string): Promise<void> {
  const { state } = await new Client().resume(name);
  print(`${name} takes work again${state === 'up' ? '' : `, once it is no longer ${state}`}`);
}
