import type { Command } from 'commander';
import { withExample } from '../flags/readers.ts';
import { changeEach } from '../submit/change.ts';

export function define(command: Command): void {
  command
    .description('keep waiting jobs from starting, until "release"; they give up their promises')
    .argument('<ids...>', 'jobs, arrays or tasks')
    .action((ids: string[]) => changeEach(ids, { changes: { hold: true } }, 'held'));
  withExample(command, 'hold 12 13.4');
}
