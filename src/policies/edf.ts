import type { Job } from '../engine/policy.ts';
import type { PolicyDefinition } from './definition.ts';
import { backfilling } from './shared/backfill.ts';

/** Jobs with no deadline come last. Priority settles equal deadlines. */
export function byDeadline(a: Job, b: Job): number {
  return a.dueMs === b.dueMs ? b.priority - a.priority : a.dueMs - b.dueMs;
}

export const edf: PolicyDefinition = {
  name: 'edf',
  description: 'Earliest deadline first, with backfilling. Dependencies inherit deadlines.',
  create: () => backfilling({ order: byDeadline }),
};
