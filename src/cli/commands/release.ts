import type { Command } from 'commander';
import { withExample } from '../flags/readers.ts';
import { changeEach } from '../submit/change.ts';

export function define(command: Command): void {
  command
    .description('let held jobs start, and quote their deadlines again')
    .argument('<ids...>', 'jobs, arrays or tasks')
    .action((ids: string[]) => changeEach(ids, { changes: { hold: false } }, 'released'));
  withExample(command, 'release 12 13.4');
}
