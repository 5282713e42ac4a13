import type { PolicyDefinition } from './definition.ts';
import { startInOrder } from './shared/placement.ts';

export const fcfs: PolicyDefinition = {
  name: 'fcfs',
  description: 'First come, first served: no job passes another of the same priority.',
  create: () => ({
    decide(round) {
      startInOrder(round);
    },
    explain: (job, { queue }) =>
      job === queue.next() ? undefined : { reason: 'no job may pass those ahead of it' },
  }),
};
