import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { defaultHome, runningAddress } from '../../api/home.ts';
import { readGrid } from '../../formats/grid-file.ts';
import { badInput } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import { kindName, kindOf } from '../../sites/kinds.ts';
import { thisMachine } from '../../sites/local/machine.ts';
import { atLeast } from './readers.ts';

/** The file that `init` writes. */
export const GRID_FILE = 'grid.yaml';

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

/** A broker takes a grid file only from `--grid`, which someone who has just written one may not expect. */
export function unusedGridWarning({ grid, cpus }: GridFlags): string | undefined {
  if ((grid ?? cpus) !== undefined || !existsSync(GRID_FILE)) return undefined;
  return `./${GRID_FILE} is not read, so only this machine is used; for its sites, pass --grid ${GRID_FILE}`;
}

/** For a command that goes to the sites by itself, with or without a broker. */
export function withBrokersGridFlag(command: Command): Command {
  return command.option(
    '--grid <file>',
    `the grid file (default: the running broker's, or else ./${GRID_FILE})`,
  );
}

export function brokersGrid(flags: GridFlags): Grid {
  return liveGrid(chosenGrid(flags));
}

/** The grid file for such a command, if there is one, and how to name the choice. */
export function chosenGrid({ grid }: GridFlags): { grid?: string; description: string } {
  if (grid !== undefined) return { grid, description: grid };
  const brokers = runningAddress(defaultHome())?.grid;
  const isHere = existsSync(GRID_FILE);
  if (brokers !== undefined) {
    const other = isHere && resolve(GRID_FILE) !== brokers;
    const hint = other ? `; for ./${GRID_FILE}, pass --grid ${GRID_FILE}` : '';
    return { grid: brokers, description: `the running broker's grid, ${brokers}${hint}` };
  }
  if (isHere) return { grid: GRID_FILE, description: `./${GRID_FILE}` };
  return { description: `only this machine, since there is no ./${GRID_FILE} and no --grid` };
}
