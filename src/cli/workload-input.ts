import { Option, type Command } from 'commander';
import { readGrid } from '../formats/grid-file.ts';
import { readWorkload } from '../formats/workload.ts';
import { at, badInput } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import { plural, some } from '../model/words.ts';
import type { Workload } from '../model/workload.ts';
import { simulate, type SimulateOptions, type Simulation } from '../simulate.ts';
import { loggedMachine } from '../simulator/logged-machine.ts';
import { skipReport } from './describe.ts';
import { atLeast } from './options.ts';
import { complain } from './output.ts';
import { withRefusalFlag, type RefusalFlag } from './refusal-flag.ts';

export interface ReplayFlags extends RefusalFlag {
  readonly grid?: string;
  readonly cpus?: number;
}

export function withReplayInput(command: Command): Command {
  return withRefusalFlag(command)
    .argument('<workload>', 'an SWF or CSV file, plain or gzipped')
    .option('--grid <file>', 'the sites and pools (default: the machine that the log describes)')
    .addOption(
      new Option('--cpus <n>', 'replay on one machine of this size')
        .argParser(atLeast(1))
        .conflicts('grid'),
    );
}

export function loadReplayInput(
  path: string,
  flags: ReplayFlags,
): { workload: Workload; grid: Grid } {
  const statedGrid = flags.grid === undefined ? undefined : simulatedGrid(flags.grid);
  const workload = loadWorkload(path);
  return { workload, grid: gridFor(workload, statedGrid, flags.cpus) };
}

function simulatedGrid(path: string): Grid {
  const grid = readGrid(path);
  const unknown = grid.sites.find(({ pools }) => pools.length === 0);
  if (!unknown) return grid;
  throw badInput(
    `${path}: the site ${unknown.name} lists no pools, and a simulation cannot discover them; "gridlark sites" shows what to list`,
  );
}

/** `simulate`, with errors that name the file. */
export function replayFile(path: string, workload: Workload, options: SimulateOptions): Simulation {
  return at(path, () => {
    const simulation = simulate(workload, options);
    if (simulation.jobs.length > 0) return simulation;
    throw badInput(
      `no job can run on this grid; rows skipped: ${skipReport(simulation.summary.skippedByReason)}`,
    );
  });
}

export function loadWorkload(path: string): Workload {
  const workload = readWorkload(path);
  for (const warning of workload.warnings ?? []) complain(`${path}: ${warning}`);
  if (workload.jobs.length === 0) {
    throw badInput(
      `${path}: there is no job to replay; rows skipped: ${skipReport(workload.skipped)}`,
    );
  }
  return workload;
}

/** The grid to replay on, with a word about anything that had to be assumed. */
function gridFor(workload: Workload, grid: Grid | undefined, cpus: number | undefined): Grid {
  if (grid) {
    const origins = new Set(workload.jobs.flatMap((job) => job.origin ?? []));
    for (const site of grid.sites) origins.delete(site.name);
    if (origins.size > 0) {
      complain(
        `the grid has no site ${some([...origins])}, so input from there travels to whichever site is chosen`,
      );
    }
    return grid;
  }
  const machine = loggedMachine({ ...workload, cpus: cpus ?? workload.cpus });
  if ((cpus ?? workload.cpus) === undefined) {
    const size = plural(machine.sites[0]!.pools[0]!.cpus, 'CPU');
    complain(
      `the log states no machine, so it runs on ${size}, as its widest job needs; choose with --cpus or --grid`,
    );
  }
  return machine;
}
