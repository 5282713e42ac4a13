import type { Command } from 'commander';
import { defaultHome } from '../../api/home.ts';
import { backUp } from '../../broker/home/backup.ts';
import { withExample } from '../flags/readers.ts';
import { print, printable } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description("copy the records of this machine's broker, which may be running")
    .argument('<directory>', 'a new one')
    .option('--no-logs', "leave out the jobs' output")
    .action((directory: string, { logs }: { logs: boolean }) => {
      backUp(defaultHome(), directory, logs);
      print(
        printable(`Wrote ${directory}. To restore it, serve with GRIDLARK_HOME set to a copy.`),
      );
    });
  withExample(command, 'backup ~/backups/gridlark-monday');
}
