import type { PolicyDefinition } from './definition.ts';
import { backfilling } from './shared/backfill.ts';

export const easy: PolicyDefinition = {
  name: 'easy',
  description: 'EASY backfilling: a job may pass the head of the queue if it does not delay it.',
  create: () => backfilling(),
};
