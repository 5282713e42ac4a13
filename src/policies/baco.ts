import { balancedAntColony as plan } from '../methods/assignment/baco.ts';
import { real } from './parameters.ts';
import { batchPolicy } from './shared/batching.ts';

export const baco = batchPolicy({
  name: 'baco',
  description: 'Balanced ant colony: jobs follow a pheromone that fades as a pool fills.',
  parameters: {
    halfBusy: real('The backlog at which a pool counts as half busy, in mean jobs.', 1, 0.001),
  },
  plan,
});
