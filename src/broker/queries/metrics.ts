import { Gauge, Registry } from 'prom-client';
import type { SiteStatus } from '../../api/schemas.ts';
import { JOB_STATES, PROMISE_KINDS } from '../../model/job.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { JobTally } from '../store/store.ts';

type Sample = readonly [labels: Record<string, string>, value: number | boolean | null];

export interface Readings {
  readonly tallies: readonly JobTally[];
  readonly atRisk: number;
  readonly sites: readonly SiteStatus[];
  readonly nowMs: number;
}

/** The metrics for Prometheus. All are gauges, because a retry can take a job out of a final state. */
export function metricsText({ tallies, atRisk, sites, nowMs }: Readings): Promise<string> {
  const registry = new Registry();
  const gauge = (name: string, help: string, samples: readonly Sample[]) => {
    const labelNames = Object.keys(samples[0]?.[0] ?? {});
    const metric = new Gauge({ name: `gridlark_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value] of samples) if (value !== null) metric.set(labels, Number(value));
  };
  const sum = (field: 'jobs' | 'cost', counts: (tally: JobTally) => boolean) =>
    tallies.filter(counts).reduce((total, tally) => total + tally[field], 0);
  const bySite = (value: (site: SiteStatus) => Sample[1]) =>
    sites.map((site): Sample => [{ site: site.name }, value(site)]);
  const byPool = (field: 'cpus' | 'usedCpus' | 'runningJobs') =>
    sites.flatMap(({ name: site, pools }) =>
      pools.map((pool): Sample => [{ site, pool: pool.name }, pool[field]]),
    );

  gauge(
    'jobs',
    'Jobs in each state.',
    JOB_STATES.map((state) => [{ state }, sum('jobs', (tally) => tally.state === state)]),
  );
  gauge(
    'promises',
    'Promised jobs that are unfinished, completed in time, or ended otherwise.',
    PROMISE_KINDS.flatMap((kind) =>
      (['open', 'kept', 'unmet'] as const).map((outcome): Sample => [
        { kind, outcome },
        sum('jobs', (tally) => tally.promise === kind && tally.outcome === outcome),
      ]),
    ),
  );
  gauge('promises_at_risk', 'Unfinished jobs whose promise is in danger.', [[{}, atRisk]]);
  gauge('cost', 'What the ended attempts have cost.', [[{}, sum('cost', () => true)]]);
  gauge(
    'site_up',
    'Whether the site has reported recently.',
    bySite(({ state }) => state === 'up'),
  );
  gauge(
    'site_draining',
    'Whether the site is drained.',
    bySite(({ draining }) => draining),
  );
  gauge(
    'site_load_ratio',
    "The share of the site's CPUs that anyone is using.",
    bySite(({ load }) => load),
  );
  gauge(
    'site_report_age_seconds',
    "The age of the site's last report.",
    bySite(({ reportedAt }) =>
      reportedAt === null ? null : Math.max(0, nowMs - Date.parse(reportedAt)) / SECOND_MS,
    ),
  );
  gauge('pool_cpus', "The pool's CPUs.", byPool('cpus'));
  gauge(
    'pool_used_cpus',
    "Those that this broker's jobs hold or wait for there.",
    byPool('usedCpus'),
  );
  gauge('pool_jobs', "This broker's jobs in the pool.", byPool('runningJobs'));
  return registry.metrics();
}
