/** After Lee, Leu and Chang, "Improving job scheduling algorithms in a grid environment". */
import { mean, standardDeviation } from 'simple-statistics';
import type { Policy, Pool } from '../engine/policy.ts';
import { leastBy } from '../methods/least.ts';
import type { PolicyDefinition, Settings } from './definition.ts';
import { real } from './parameters.ts';
import { assigning } from './shared/assigning.ts';
import { bySite, scoresOf } from './shared/pool-estimates.ts';
import { RunningMean } from './shared/running-mean.ts';

const parameters = {
  cpuWeight: real("The weight of CPU use in a pool's load.", 0.6),
  memoryWeight: real("The weight of memory use in a pool's load.", 0.1),
  tolerance: real(
    "A site is overloaded when it is this many deviations above the sites' mean load.",
    1,
  ),
};

export const hlba: PolicyDefinition<typeof parameters> = {
  name: 'hlba',
  description:
    'Hierarchical load balancing: the strongest site not overloaded, then its idlest pool.',
  parameters,
  create: (settings) => hierarchical(settings, 'load'),
};

export const ihlba: PolicyDefinition<typeof parameters> = {
  name: 'ihlba',
  description: 'As hlba, but to the pool of that site with the most power to spare.',
  parameters,
  create: (settings) => hierarchical(settings, 'spare power'),
};

function hierarchical(
  settings: Settings<typeof parameters>,
  poolRule: 'load' | 'spare power',
  meanEstimateMs = new RunningMean(),
): Policy {
  const { cpuWeight, memoryWeight, tolerance } = settings;
  const placing = assigning((job, pools, { nowMs }) => {
    const usualMs = meanEstimateMs.add(job.estimateMs) / mean(pools.map((pool) => pool.speed));
    // A CPU is either held or free, so use is measured by backlog: one average job ahead counts as 50%.
    const use = scoresOf(pools, (pool) => 1 - usualMs / (usualMs + pool.backlogMs(nowMs)));
    const sparePower = (pool: Pool) => pool.speed * (1 - use.get(pool)!);
    const load = (pool: Pool) =>
      Math.sqrt(cpuWeight * use.get(pool)! ** 2 + memoryWeight * memoryUse(pool) ** 2);

    const sites = bySite(pools).map((members) => ({
      members,
      load: mean(members.map(load)),
      sparePower: mean(members.map(sparePower)),
    }));
    const loads = sites.map((site) => site.load);
    const threshold = mean(loads) + tolerance * standardDeviation(loads) + 1e-12;
    const { members } = leastBy(sites, (site) => [
      Number(site.load > threshold),
      -site.sparePower,
    ])!;
    return {
      pool: leastBy(members, (pool) =>
        poolRule === 'load' ? [load(pool), -pool.speed] : [-sparePower(pool)],
      )!,
      scores: scoresOf(pools, poolRule === 'load' ? load : sparePower),
      reason: `its site had the most power to spare of those with a load up to ${threshold.toFixed(2)}; a score is a pool's ${poolRule}`,
    };
  });
  return {
    ...placing,
    copyForForecast: () => hierarchical(settings, poolRule, meanEstimateMs.copy()),
  };
}

function memoryUse({ free, size }: Pool): number {
  return size.memoryBytes === Infinity ? 0 : 1 - free.memoryBytes / size.memoryBytes;
}
