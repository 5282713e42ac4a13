import { particleSwarm as plan } from '../methods/assignment/pso.ts';
import { real, whole } from './parameters.ts';
import { batchPolicy } from './shared/batching.ts';
import { rounds, start } from './shared/searching.ts';

export const pso = batchPolicy({
  name: 'pso',
  description: 'A particle swarm places each batch, for its makespan and its flowtime together.',
  seeded: true,
  shortestFirst: true,
  parameters: {
    particles: whole('The most schedules in the swarm.', 25, 2, 1000),
    iterations: rounds('How many times each particle moves', 300),
    makespanWeight: real("The makespan's part of the cost; the rest is flowtime.", 0.7, 0, 1),
    start,
  },
  plan,
});
