import type { WhatIfAnswer, WhatIfRequest } from '../api/what-if.ts';
import { GridlarkError } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import { hasForeignQueue } from '../sites/kinds.ts';
import type { JobResult, Summary } from '../model/results.ts';
import { plural, listSome } from '../model/words.ts';
import type { WorkloadJob } from '../model/workload.ts';
import { findPolicy } from '../policies/registry.ts';
import { simulate } from '../simulate.ts';
import { measure } from '../simulator/metrics.ts';
import { choosePolicy, type PolicyFlags } from './policy-choice.ts';

/** Replays the past as it was, and with a change. */
export async function whatIf(
  past: readonly { job: WorkloadJob; result: JobResult }[],
  live: Grid,
  flags: PolicyFlags,
  { policy, extraPool }: WhatIfRequest,
): Promise<WhatIfAnswer> {
  const own = await choosePolicy(flags);
  // A request may name only a built-in policy, never a module's path.
  const isOwn = policy === undefined || policy === own.policy.name;
  const other = isOwn ? own : { policy: findPolicy(policy), seed: own.seed };
  if (past.length === 0)
    throw new GridlarkError(
      'conflict',
      'no job has run to an end yet, so there is nothing to replay',
    );

  const workload = { jobs: past.map(({ job }) => job) };
  // A background's clock is not that of the broker's past, and a live broker never reads one.
  const ours = { foreignQueue: false, overheadMs: undefined, background: undefined };
  const grid = { sites: live.sites.map((site) => ({ ...site, ...ours })) };
  const replayed = simulate(workload, { ...own, grid }).summary;
  const changed = simulate(workload, { ...other, grid: enlarged(grid, extraPool) }).summary;
  const results = past.map(({ result }) => result);
  const recorded = { ...measure(results, grid), policy: own.policy.name };
  return { recorded, replayed, changed, caveats: caveatsOf(replayed, live) };
}

/** The grid with one more pool, which has every feature of its site and no memory limit. */
function enlarged(grid: Grid, extraPool: WhatIfRequest['extraPool']): Grid {
  if (!extraPool) return grid;
  const { site: name, ...size } = extraPool;
  const sites = grid.sites.map((site) => {
    if (site.name !== name) return site;
    const features = site.pools.flatMap((pool) => pool.features ?? []);
    return { ...site, pools: [...site.pools, { ...size, name: '(extra)', features }] };
  });
  return { sites };
}

function caveatsOf({ jobsWithoutLimit, skipped }: Summary, { sites }: Grid): string[] {
  const shared = sites.filter(hasForeignQueue).map(({ name }) => name);
  return [
    jobsWithoutLimit > 0 &&
      `${plural(jobsWithoutLimit, 'job')} had no limit, so the replays knew how long they would run.`,
    skipped > 0 &&
      `The replay leaves out ${plural(skipped, 'job')} that today's grid could not run.`,
    shared.length > 0 &&
      `The replays have ${listSome(shared)} to themselves, with nobody else's jobs.`,
  ].filter((caveat) => caveat !== false);
}
