import type { PolicyDefinition } from './definition.ts';
import { backfilling } from './shared/backfill.ts';

export const sjbf: PolicyDefinition = {
  name: 'sjbf',
  description: 'EASY, with the jobs that may backfill taken shortest limit first.',
  create: () => backfilling({ shortestFirst: true }),
};
