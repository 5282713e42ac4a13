/** After Wang, Hsu and Huang, "Dynamic scheduling methods for computational grid environments". */
import { mean, standardDeviation } from 'simple-statistics';
import type { Job, Rationale } from '../engine/policy.ts';
import { leastBy } from '../methods/least.ts';
import { SECOND_MS } from '../model/units.ts';
import type { PolicyDefinition } from './definition.ts';
import { real } from './parameters.ts';
import { backfilling } from './shared/backfill.ts';
import { scoresOf } from './shared/pool-estimates.ts';

const BEST_FITNESS = 100_000;

const parameters = {
  margin: real(
    "Deviations of the job's run time over its pools to add to the time that is aimed at.",
    0,
  ),
};

/** Fitness ignores load, so only pools with room compete. Otherwise every job would pile onto one. */
export const mftf: PolicyDefinition<typeof parameters> = {
  name: 'mftf',
  description:
    'Most fit task first: the free pool where the job would take closest to its usual time.',
  parameters,
  create: ({ margin }) =>
    backfilling({
      rule: {
        describe: (job) => fitness(job, margin),
        choose(job, free) {
          const { scores } = fitness(job, margin);
          return leastBy(free, (pool) => [-scores.get(pool)!, -pool.speed])!;
        },
      },
    }),
};

function fitness(job: Job, margin: number): Required<Rationale> {
  const seconds = scoresOf(job.pools, (pool) => pool.expectedMs(job) / SECOND_MS);
  const usual = job.estimateMs / SECOND_MS / mean(job.pools.map((pool) => pool.speed));
  const aim = usual + margin * standardDeviation([...seconds.values()]);
  return {
    reason: 'no pool with room was fitter; a score is fitness',
    scores: scoresOf(job.pools, (pool) => BEST_FITNESS / (1 + Math.abs(seconds.get(pool)! - aim))),
  };
}
