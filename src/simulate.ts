import { createPolicy } from './create-policy.ts';
import type { Grid } from './model/grid.ts';
import type { JobResult, Summary } from './model/results.ts';
import { cutRuntimeMs, totalSkipped, type Workload } from './model/workload.ts';
import type { PolicyDefinition } from './policies/definition.ts';
import { DEFAULT_SEED, type PolicyOptions } from './policies/settings.ts';
import { findPolicy } from './policies/registry.ts';
import { loggedMachine } from './simulator/logged-machine.ts';
import { measure } from './simulator/metrics.ts';
import { replay } from './simulator/replay.ts';

export interface SimulateOptions extends PolicyOptions {
  /** By default, the machine that the workload describes. */
  readonly grid?: Grid;
  /** The name of a built-in policy, or your own. By default, `auto`. */
  readonly policy?: string | PolicyDefinition;
  readonly onProgress?: (ended: number, total: number) => void;
}

export interface Simulation {
  /** In the workload's order, without the skipped. */
  readonly jobs: readonly JobResult[];
  readonly summary: Summary;
}

/** Replays a workload under a policy. The same arguments always give the same result. */
export function simulate(workload: Workload, options: SimulateOptions = {}): Simulation {
  const { grid = loggedMachine(workload), policy, seed = DEFAULT_SEED, onProgress } = options;
  const definition = typeof policy === 'object' ? policy : findPolicy(policy);
  const { jobs, skipped } = replay(workload.jobs, grid, createPolicy(definition, options), {
    onProgress,
  });

  const skippedByReason = { ...workload.skipped };
  for (const [reason, count] of Object.entries(skipped)) {
    skippedByReason[reason] = (skippedByReason[reason] ?? 0) + count;
  }
  const jobsWithoutLimit = workload.jobs.filter((job) => job.limitMs === undefined).length;
  const summary: Summary = {
    policy: definition.name,
    seed,
    ...measure(jobs, grid),
    skipped: totalSkipped(skippedByReason),
    skippedByReason,
    cutAtLimit: workload.jobs.filter((job) => cutRuntimeMs(job) < job.runtimeMs).length,
    jobsWithoutLimit,
    perfectEstimates: jobsWithoutLimit === workload.jobs.length,
  };
  return { jobs, summary };
}
