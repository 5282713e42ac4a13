import { minMin as plan } from '../methods/assignment/greedy.ts';
import { batchPolicy } from './shared/batching.ts';

export const minMin = batchPolicy({
  name: 'min-min',
  description: 'Of a batch, the job that can finish first is placed first, where it will.',
  parameters: {},
  plan,
});
