import { createPolicy } from './create-policy.ts';
import { readBackgrounds } from './formats/backgrounds.ts';
import { badInput } from './model/errors.ts';
import type { Grid } from './model/grid.ts';
import { arrayOf, type Indexed } from './model/indexed.ts';
import { ON_REFUSAL, type OnRefusal } from './model/job.ts';
import type { JobResult, Summary } from './model/results.ts';
import { totalOf } from './model/total.ts';
import { suggest } from './model/words.ts';
import { cutRuntimeMs, totalSkipped, type Workload } from './model/workload.ts';
import type { PolicyDefinition } from './policies/definition.ts';
import { easy } from './policies/easy.ts';
import { DEFAULT_SEED, type PolicyOptions } from './policies/settings.ts';
import { findPolicy } from './policies/registry.ts';
import { alignedByDate } from './simulator/background/cluster-input.ts';
import { checkFailures, type Failures } from './simulator/failures.ts';
import { loggedGrid, withLoggedPools } from './simulator/logged-grid.ts';
import { measure } from './simulator/metrics.ts';
import { keptInPartitions } from './simulator/partitions.ts';
import { replay } from './simulator/replay.ts';

export interface SimulateOptions extends PolicyOptions {
  /** By default, the machine or the partitions that the workload describes. */
  readonly grid?: Grid;
  /** The name of a built-in policy, or your own. By default, `auto`. */
  readonly policy?: string | PolicyDefinition;
  /** What becomes of a job whose deadline or budget is refused. By default, `best-effort`. */
  readonly onRefusal?: OnRefusal;
  /** Faults to inject, drawn from the seed. By default, none. */
  readonly failures?: Failures;
  readonly onProgress?: (ended: number, total: number) => void;
}

export interface Simulation {
  /** In the workload's order, without the skipped. */
  readonly jobs: readonly JobResult[];
  readonly summary: Summary;
}

export interface LazySimulation {
  readonly jobs: Indexed<JobResult>;
  readonly summary: Summary;
}

/** Replays a workload under a policy. The same arguments always give the same result. */
export function simulate(workload: Workload, options: SimulateOptions = {}): Simulation {
  const { jobs, summary } = simulateLazily(workload, options);
  return { jobs: arrayOf(jobs), summary };
}

/** The grid with its backgrounds read, and with their pools at the sites that list none. */
export function withBackgrounds(grid: Grid): Grid {
  return { sites: readBackgrounds(grid).sites.map(withLoggedPools) };
}

/** `simulate`, for callers that only pass over the jobs. */
export function simulateLazily(workload: Workload, options: SimulateOptions): LazySimulation {
  const { policy, seed = DEFAULT_SEED, onProgress } = options;
  const definition = typeof policy === 'object' ? policy : findPolicy(policy);
  const { onRefusal = 'best-effort' } = options;
  if (!ON_REFUSAL.includes(onRefusal))
    throw badInput(`onRefusal cannot be "${onRefusal}"; ${suggest(onRefusal, ON_REFUSAL)}`);
  if (options.failures) checkFailures(options.failures);
  const grid = options.grid
    ? alignedByDate(withBackgrounds(options.grid), workload)
    : loggedGrid(workload);
  const { jobs, skipped, refusals, prediction, failures, backgrounds } = replay(
    keptInPartitions(workload.jobs, grid),
    grid,
    createPolicy(definition, options),
    {
      onProgress,
      onRefusal,
      failures: options.failures && { ...options.failures, seed },
      clusterPolicy: () => createPolicy(easy),
    },
  );

  const skippedByReason = { ...workload.skipped };
  for (const [reason, count] of Object.entries(skipped)) {
    skippedByReason[reason] = (skippedByReason[reason] ?? 0) + count;
  }
  const jobsWithoutLimit = totalOf(workload.jobs, (job) => Number(job.limitMs === undefined));
  const summary: Summary = {
    policy: definition.name,
    seed,
    ...measure(jobs, grid),
    ...(refusals && { refusals }),
    ...(prediction && { prediction }),
    ...(failures && { failures }),
    ...(backgrounds.length > 0 && { backgrounds }),
    skipped: totalSkipped(skippedByReason),
    skippedByReason,
    cutAtLimit: totalOf(workload.jobs, (job) => Number(cutRuntimeMs(job) < job.runtimeMs)),
    jobsWithoutLimit,
    perfectEstimates: jobsWithoutLimit === workload.jobs.length,
  };
  return { jobs, summary };
}
