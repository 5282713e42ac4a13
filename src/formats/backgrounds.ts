import { at, badInput } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import type { Workload } from '../model/workload.ts';
import { readWorkload } from './workload.ts';

/** The grid with the log itself in place of each background's path. */
export function readBackgrounds({ sites }: Grid): Grid {
  return {
    sites: sites.map((site) => {
      const { name, background } = site;
      if (typeof background !== 'string') return site;
      return { ...site, background: at(`the background of ${name}`, () => readLog(background)) };
    }),
  };
}

function readLog(path: string): Workload {
  const log = readWorkload(path);
  if (log.jobs.length === 0) throw badInput(`${path}: there is no job to replay`);
  return log;
}
