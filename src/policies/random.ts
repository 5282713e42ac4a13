import { eligibleMachines, indices } from '../methods/assignment/problem.ts';
import { Random } from '../methods/random.ts';
import type { PolicyDefinition } from './definition.ts';
import { choice } from './parameters.ts';
import { assigning } from './shared/assigning.ts';
import { power, scoresOf } from './shared/pool-estimates.ts';

const parameters = {
  chance: choice('equal for every pool, or by power: its CPUs times its speed.', [
    'equal',
    'power',
  ]),
};

export const random: PolicyDefinition<typeof parameters> = {
  name: 'random',
  description: 'Each job goes to a pool drawn at random.',
  parameters,
  seeded: true,
  plan: (problem, _settings, context) => ({
    machineOf: eligibleMachines(problem).map((machines) => context.random.pick(machines)),
    order: indices(problem.tasks),
  }),
  create({ chance }, { seed }) {
    const generator = new Random(seed);
    return assigning((_job, pools) => {
      const total = power(pools);
      const scores = scoresOf(pools, (pool) =>
        chance === 'equal' ? 1 / pools.length : power([pool]) / total,
      );
      return {
        pool: pools[generator.weighted([...scores.values()])]!,
        scores,
        reason: 'it was drawn at random; a score is the chance that a pool had',
      };
    });
  },
};
