import { Option, type Command } from 'commander';
import { readGrid } from '../../formats/grid-file.ts';
import { readWorkload, type ReadOptions } from '../../formats/workload.ts';
import { at, badInput } from '../../model/errors.ts';
import type { Grid, SiteSpec } from '../../model/grid.ts';
import { totalOf } from '../../model/total.ts';
import { plural, listSome } from '../../model/words.ts';
import type { Workload } from '../../model/workload.ts';
import {
  simulateLazily,
  withBackgrounds,
  type LazySimulation,
  type SimulateOptions,
} from '../../simulate.ts';
import { hasPartitions, loggedGrid, loggedMachine } from '../../simulator/logged-grid.ts';
import { partitionsNotIn } from '../../simulator/partitions.ts';
import { skipReport } from '../output/describe.ts';
import { atLeast, list } from './readers.ts';
import { complain } from '../output/print.ts';
import { withRefusalFlag, type RefusalFlag } from './on-refusal.ts';

export interface InputFlags extends ReadOptions {
  readonly grid?: string;
  readonly cpus?: number;
}

export type ReplayFlags = InputFlags & RefusalFlag;

export interface ReplayInput {
  readonly workload: Workload;
  readonly grid: Grid;
  /** Whether the grid comes from the peak use of the log's partitions. */
  readonly isInferred: boolean;
}

export const WORKLOAD_ARGUMENT = [
  '<workload>',
  "CSV, SWF or sacct's output, plain or gzipped",
] as const;

export function withReadFlags(command: Command): Command {
  return command
    .option('--columns <a,b>', 'the columns of a log that has no header', list)
    .option('--partitions-as-sites', "take an SWF log's partitions for the sites that submitted");
}

export function withGridFlags(command: Command): Command {
  return command
    .option('--grid <file>', 'the sites and pools (default: what the log describes)')
    .addOption(
      new Option('--cpus <n>', 'replay on one machine of this size')
        .argParser(atLeast(1))
        .conflicts('grid'),
    );
}

export function withReplayInput(command: Command): Command {
  return withReadFlags(withGridFlags(withRefusalFlag(command))).argument(...WORKLOAD_ARGUMENT);
}

export function loadReplayInput(path: string, flags: InputFlags): ReplayInput {
  const stated = flags.grid === undefined ? undefined : simulatedGrid(flags.grid);
  const workload = loadWorkload(path, flags);
  if (stated) warnOfMismatch(workload, stated);
  const isInferred = !stated && flags.cpus === undefined && hasPartitions(workload);
  const grid = stated ?? (isInferred ? inferredGrid(workload) : machineFor(workload, flags.cpus));
  return { workload, grid, isInferred };
}

function simulatedGrid(path: string): Grid {
  const stated = readGrid(path);
  const grid = at(path, () => withBackgrounds(stated));
  for (const [index, site] of grid.sites.entries())
    warnOfBackground(site, stated.sites[index]!.pools.length > 0);
  const unknown = grid.sites.find(({ pools }) => pools.length === 0);
  if (!unknown) return grid;
  throw badInput(
    `${path}: the site ${unknown.name} lists no pools, and a simulation can take them only from a "background"; "gridlark sites" shows what to list`,
  );
}

function warnOfBackground({ name, pools, background }: SiteSpec, listsPools: boolean): void {
  if (typeof background !== 'object') return;
  for (const warning of background.warnings ?? [])
    complain(`the background of ${name}: ${warning}`);
  const isByPeak = hasPartitions(background);
  if (listsPools || (!isByPeak && background.cpus !== undefined)) return;
  const cpus = totalOf(pools, (pool) => pool.cpus);
  const basis = isByPeak ? "its partitions' peak use" : 'its widest job';
  complain(
    `the background of ${name} states no size, so the site gets ${plural(cpus, 'CPU')}, by ${basis}; list "pools" to choose`,
  );
}

/** `simulate`, with errors that name the file. */
export function replayFile(
  path: string,
  workload: Workload,
  options: SimulateOptions,
): LazySimulation {
  return at(path, () => {
    const simulation = simulateLazily(workload, options);
    if (simulation.jobs.length > 0) return simulation;
    throw badInput(
      `no job can run on this grid; rows skipped: ${skipReport(simulation.summary.skippedByReason)}`,
    );
  });
}

export function loadWorkload(path: string, options: ReadOptions): Workload {
  const workload = readWorkload(path, options);
  for (const warning of workload.warnings ?? []) complain(`${path}: ${warning}`);
  if (workload.jobs.length === 0) {
    throw badInput(
      `${path}: there is no job to replay; rows skipped: ${skipReport(workload.skipped)}`,
    );
  }
  return workload;
}

function warnOfMismatch({ jobs }: Workload, grid: Grid): void {
  const origins = new Set(jobs.flatMap((job) => job.origin ?? []));
  for (const site of grid.sites) origins.delete(site.name);
  if (origins.size > 0) {
    complain(
      `the grid has no site ${listSome([...origins])}, so input from there travels to whichever site is chosen`,
    );
  }
  const unlisted = partitionsNotIn(jobs, grid);
  if (unlisted.length > 0) {
    complain(
      `the jobs of ${listSome(unlisted)} may run in any pool; to keep a partition's jobs in some, list it in their features`,
    );
  }
}

function inferredGrid(workload: Workload): Grid {
  const grid = loggedGrid(workload);
  const pools = grid.sites.flatMap((site) => site.pools);
  const cpus = totalOf(pools, (pool) => pool.cpus);
  const size = workload.jobs.some((job) => job.recordedWaitMs !== undefined)
    ? 'its peak use'
    : 'it must be for no job to wait, since the log records no waits';
  complain(
    `with no --grid, each partition is a pool as large as ${size}: ${plural(cpus, 'CPU')} in ${plural(pools.length, 'pool')}`,
  );
  return grid;
}

function machineFor(workload: Workload, cpus = workload.cpus): Grid {
  const machine = loggedMachine({ ...workload, cpus });
  if (cpus === undefined) {
    const size = plural(machine.sites[0]!.pools[0]!.cpus, 'CPU');
    complain(
      `the log states no machine, so it runs on ${size}, as its widest job needs; choose with --cpus or --grid`,
    );
  }
  return machine;
}
