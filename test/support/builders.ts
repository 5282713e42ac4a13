import { simulate } from '../../src/simulate.ts';

/** One site, named `site`, with these pools. A number is a pool of that many CPUs. */
export function gridOf(...pools) {
  const specs = pools.map((pool, index) => ({
    name: `p${index + 1}`,
    ...(typeof pool === 'number' ? { cpus: pool } : pool),
  }));
  return { sites: [{ name: 'site', pools: specs }] };
}

/** A workload job. Times are in seconds, and the deadline is on the workload's clock. */
export function job(
  id,
  { submit = 0, run = 10, limit = run, cpus = 1, deadline = undefined, ...rest } = {},
) {
  return {
    id,
    submitMs: submit * 1000,
    runtimeMs: run * 1000,
    limitMs: limit * 1000,
    cpus,
    deadlineMs: deadline === undefined ? undefined : deadline * 1000,
    ...rest,
  };
}

/** The results of a simulation, by job id. */
export function outcomes(policy, grid, jobs, options = {}) {
  const results = simulate({ jobs }, { policy, grid, ...options }).jobs;
  return Object.fromEntries(results.map((result) => [result.id, result]));
}

/** Start times in seconds, by job id. */
export function starts(policy, grid, jobs, options = {}) {
  const results = Object.values(outcomes(policy, grid, jobs, options));
  return Object.fromEntries(results.map(({ id, startMs }) => [id, startMs / 1000]));
}
