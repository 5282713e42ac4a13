import { hillClimb as plan } from '../methods/assignment/hill-climb.ts';
import { batchPolicy } from './shared/batching.ts';
import { rounds, start } from './shared/searching.ts';

export const hillClimb = batchPolicy({
  name: 'hill-climb',
  description: 'Moves and swaps the jobs of a batch, and keeps each change that is no worse.',
  seeded: true,
  parameters: { sweeps: rounds('How many times each job tries a move and a swap', 1000), start },
  plan,
});
