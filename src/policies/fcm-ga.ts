import { classifyAndEvolve as plan } from '../methods/assignment/fcm-ga.ts';
import { real, whole } from './parameters.ts';
import { batchPolicy } from './shared/batching.ts';
import { rounds, start } from './shared/searching.ts';

export const fcmGa = batchPolicy({
  name: 'fcm-ga',
  description: 'Sorts a batch into light, medium and heavy; a genetic algorithm places each class.',
  seeded: true,
  shortestFirst: true,
  parameters: {
    population: whole('The most schedules that are kept at once.', 30, 2, 1000),
    generations: rounds('Generations for each class', 500),
    crossover: real('The chance that a child has two parents.', 0.9, 0, 1),
    mutation: real('The chance that one job of a child is moved at random.', 0.9, 0, 1),
    makespanWeight: real("The makespan's part of the cost; the rest is the mean wait.", 0.5, 0, 1),
    start,
  },
  plan,
});
