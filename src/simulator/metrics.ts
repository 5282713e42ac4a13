import { standardDeviation } from 'simple-statistics';
import type { Indexed } from '../model/indexed.ts';
import { boundedSlowdown, metDeadline, type JobResult, type Metrics } from '../model/results.ts';
import { totalOf } from '../model/total.ts';
import { SECOND_MS } from '../model/units.ts';
import { measurePromises } from './promises.ts';

/** The part of a grid that metrics need. */
export interface Capacity {
  readonly sites: readonly {
    readonly name: string;
    readonly pools: readonly {
      readonly name: string;
      readonly cpus: number;
      readonly speed?: number;
    }[];
  }[];
}

/** The figures of a schedule. Waits and slowdowns cover the jobs that ran; deadlines cover all. */
export function measure(jobs: Indexed<JobResult>, grid: Capacity): Metrics {
  const sites = new Map(
    grid.sites.map(({ name, pools }) => [
      name,
      { cpus: totalOf(pools, (pool) => pool.cpus), jobs: 0, cpuMs: 0, cost: 0 },
    ]),
  );
  const waits = new Float64Array(jobs.length);
  const promised: JobResult[] = [];
  let [firstMs, lastMs] = [Infinity, -Infinity];
  let [ran, completed, slowdown, cost, deadlines, met] = [0, 0, 0, 0, 0, 0];

  for (let index = 0; index < jobs.length; index++) {
    const job = jobs.at(index)!;
    const { submitMs, startMs, finishMs, deadlineMs } = job;
    firstMs = Math.min(firstMs, submitMs);
    cost += job.cost;
    if (job.state === 'completed') completed++;
    if (deadlineMs !== undefined) deadlines++;
    if (job.promise) promised.push(job);
    if (startMs === undefined || finishMs === undefined) continue;

    lastMs = Math.max(lastMs, finishMs);
    waits[ran++] = startMs - submitMs;
    slowdown += boundedSlowdown(submitMs, startMs, finishMs);
    if (metDeadline(job)) met++;
    const site = sites.get(job.site ?? '');
    if (!site) continue;
    site.jobs++;
    site.cpuMs += job.cpus * (finishMs - startMs);
    site.cost += job.cost;
  }

  const makespanMs = Math.max(0, lastMs - firstMs);
  const sorted = waits.subarray(0, ran).sort();
  const waitedMs = sorted.reduce((sum, waitMs) => sum + waitMs, 0);
  const waitAt = (share: number) => (sorted[Math.ceil(share * sorted.length) - 1] ?? 0) / SECOND_MS;
  const all = [...sites.values()];
  const utilisationOf = (of: typeof all) =>
    ratio(
      totalOf(of, (site) => site.cpuMs),
      totalOf(of, (site) => site.cpus * makespanMs),
    );
  return {
    jobs: jobs.length,
    completed,
    makespan: makespanMs / SECOND_MS,
    meanWait: ratio(waitedMs, sorted.length) / SECOND_MS,
    p99Wait: waitAt(0.99),
    maxWait: waitAt(1),
    meanBoundedSlowdown: ratio(slowdown, sorted.length),
    utilisation: utilisationOf(all),
    loadDeviation: standardDeviation(all.map((site) => utilisationOf([site]))),
    deadlines: { total: deadlines, met, missed: deadlines - met },
    promises: measurePromises(promised, deadlines),
    cost,
    sites: [...sites].map(([name, site]) => ({
      name,
      jobs: site.jobs,
      utilisation: utilisationOf([site]),
      cost: site.cost,
    })),
  };
}

function ratio(part: number, whole: number): number {
  return whole === 0 ? 0 : part / whole;
}
