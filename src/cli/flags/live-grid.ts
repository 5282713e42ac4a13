import { Option, type Command } from 'commander';
import { defaultHome, runningAddress } from '../../api/home.ts';
import { readGrid } from '../../formats/grid-file.ts';
import { badInput } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import { kindName, kindOf } from '../../sites/kinds.ts';
import { thisMachine } from '../../sites/local/machine.ts';
import { atLeast } from './readers.ts';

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
  const grid = readGrid(path);
  for (const site of grid.sites) {
    const missing = kindOf(site).requiredKeys?.find((key) => site.reach?.[key] === undefined);
    if (missing)
      throw badInput(
        `${path}: the site ${site.name} is of kind ${kindName(site)}, so it needs "${missing}"`,
      );
  }
  return grid;
}

/** For a command that goes to the sites by itself, with or without a broker. */
export function withBrokersGridFlag(command: Command): Command {
  return command.option('--grid <file>', "the grid file (default: the running broker's)");
}

export function brokersGrid({ grid = runningAddress(defaultHome())?.grid }: GridFlags): Grid {
  return liveGrid({ grid });
}
