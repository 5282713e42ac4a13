import type { Settings } from '../definition.ts';
import { choice, period, real, whole } from '../parameters.ts';
import { ACTIONS } from './actions.ts';

export const parameters = {
  action: choice('Whether to learn the actions, keep to the seeded ones, or always take one.', [
    'learn',
    'seeded',
    ...ACTIONS,
  ]),
  explore: real('The share of batches that try a safe action at random.', 0.1, 0, 1),
  radius: real('A batch further than this from every situation starts a new one.', 0.25, 0, 1),
  clusters: choice(
    "The rule for the number of clusters: the root of half the records, or Hartigan's.",
    ['thumb', 'hartigan'],
  ),
  recluster: whole('How many new records it takes to cluster again.', 500),
  memory: whole('The most records that are kept.', 1000, 1, 100_000),
  minSlot: period('The shortest time slot, which is that of an idle grid.', '1s'),
  maxSlot: period('The longest time slot.', '2m'),
  batch: whole('The most jobs that are placed together.', 2048),
  young: real('A job may be moved until it has run this share of its estimate.', 0.25, 0, 1),
  patience: period(
    'How long a job with no reservation waits behind promised jobs before it gets one.',
    '12h',
  ),
  means: choice(
    'Whether means by priority divide by the sum of priorities, or by the count as printed.',
    ['weighted', 'literal'],
  ),
};

export type SlaSettings = Settings<typeof parameters>;
