import { readWorkload } from '../formats/workload.ts';
import { badInput } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import { plural, some } from '../model/words.ts';
import type { Workload } from '../model/workload.ts';
import { loggedMachine } from '../simulator/logged-machine.ts';
import { skipReport } from './describe.ts';
import { complain } from './output.ts';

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
export function gridFor(
  workload: Workload,
  grid: Grid | undefined,
  cpus: number | undefined,
): Grid {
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
