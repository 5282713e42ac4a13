import { maxMin as plan } from '../methods/assignment/greedy.ts';
import { batchPolicy } from './shared/batching.ts';

export const maxMin = batchPolicy({
  name: 'max-min',
  description: 'Of a batch, the job whose earliest finish is latest is placed first.',
  parameters: {},
  plan,
});
