import { minimumCompletionTime } from '../methods/assignment/greedy.ts';
import { leastBy } from '../methods/least.ts';
import { SECOND_MS } from '../model/units.ts';
import type { PolicyDefinition } from './definition.ts';
import { assigning } from './shared/assigning.ts';
import { completionMs, scoresOf } from './shared/pool-estimates.ts';

export const mct: PolicyDefinition = {
  name: 'mct',
  description: 'Minimum completion time: each job goes to the pool where it should finish first.',
  plan: minimumCompletionTime,
  create: () =>
    assigning((job, pools, { nowMs }) => {
      const scores = scoresOf(pools, (pool) => completionMs(job, pool, nowMs) / SECOND_MS);
      return {
        pool: leastBy(pools, (pool) => [scores.get(pool)!])!,
        scores,
        reason: 'it should finish first there; a score is the seconds until it would',
      };
    }),
};
