import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { wouldReplace } from '../output/directory.ts';
import { systemCode } from '../../model/errors.ts';
import { commandLine } from '../output/describe.ts';
import { starterGrid } from '../init/starter-grid.ts';
import { surroundings } from '../init/surroundings.ts';
import { GRID_FILE } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { print, printable } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description('write a commented grid file from what this machine has')
    .option('--out <file>', 'where to write it', GRID_FILE)
    .option('--force', 'replace the file if it exists')
    .action(run);
  withExample(command, 'init');
}

function run({ out, force }: { out: string; force?: boolean }): void {
  try {
    writeFileSync(out, starterGrid(surroundings()), { flag: force ? 'w' : 'wx' });
  } catch (error) {
    if (systemCode(error) !== 'EEXIST') throw error;
    throw wouldReplace(out);
  }
  print(
    printable(
      `Wrote ${out}. Edit it, then check it with: gridlark doctor --grid ${commandLine([out])}`,
    ),
  );
}
