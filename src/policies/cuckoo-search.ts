import { cuckooSearch as plan } from '../methods/assignment/cuckoo-search.ts';
import { real, whole } from './parameters.ts';
import { batchPolicy } from './shared/batching.ts';
import { rounds, start } from './shared/searching.ts';

export const cuckooSearch = batchPolicy({
  name: 'cuckoo-search',
  description: 'Searches by Lévy flights for the placement of a batch that ends first.',
  seeded: true,
  parameters: {
    nests: whole('The most schedules that are kept at once.', 25, 2, 1000),
    generations: rounds('How many times each nest flies and is rebuilt', 200),
    keep: real('The chance that a job is left alone when its nest is rebuilt.', 0.9, 0, 1),
    step: real('The scale of a Lévy flight.', 1, 0, 100),
    start,
  },
  plan,
});
