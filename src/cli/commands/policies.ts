import type { Command } from 'commander';
import { POLICIES } from '../../policies/registry.ts';
import { withExample } from '../options.ts';
import { printJson } from '../output.ts';
import { printTable } from '../table.ts';

export function define(command: Command): void {
  command.description('list the policies').option('--json', 'print JSON').action(run);
  withExample(command, 'policies');
}

function run(flags: { json?: boolean }): void {
  if (flags.json) printJson(POLICIES.map(({ name, description }) => ({ name, description })));
  else printTable(POLICIES.map(({ name, description }) => [name, description]));
}
