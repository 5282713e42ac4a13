import { Option, type Command } from 'commander';
import { readGrid } from '../formats/grid-file.ts';
import { badInput } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import { thisMachine } from '../sites/local/machine.ts';
import { atLeast } from './options.ts';

export interface GridFlags {
  readonly grid?: string;
  readonly cpus?: number;
}

export function withLiveGridFlags(command: Command): Command {
  return command
    .option('--grid <file>', 'the sites and pools (default: this machine)')
    .addOption(
      new Option('--cpus <n>', 'how many CPUs of this machine to use')
        .argParser(atLeast(1))
        .conflicts('grid'),
    );
}

export function liveGrid({ grid: path, cpus }: GridFlags): Grid {
  if (path === undefined) return thisMachine(cpus);
  const { sites } = readGrid(path);
  const remote = sites.find(({ kind = 'local' }) => kind !== 'local');
  if (remote) {
    throw badInput(
      `${path}: the site ${remote.name} is of kind ${remote.kind ?? ''}, and only local sites can run real jobs; remove it, or use the file with "gridlark simulate"`,
    );
  }
  // Every job is the owner's, whom no allow list keeps out.
  return { sites: sites.map((site) => ({ ...site, allow: undefined })) };
}
