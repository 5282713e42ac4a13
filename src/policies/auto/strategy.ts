/** One way to schedule. The learner chooses among a few. */
export interface Strategy {
  readonly name: string;
  readonly description: string;
  /** A job's size, for the queue's order, is its predicted run time times its CPUs to this power. */
  readonly widthExponent: number;
  /** The share of the recently idle CPUs that long jobs must leave free for short ones. */
  readonly headroom: number;
  /** Whether the first job in order that must wait keeps its room, as under EASY. */
  readonly protectsHead: boolean;
  /** Among free pools of one speed: the cheapest, or the one that the job fills best. */
  readonly placement: 'cheapest' | 'tightest';
}

export const PACKED: Strategy = {
  name: 'packed',
  description: 'smallest first, with no CPUs held back',
  widthExponent: 1,
  headroom: 0,
  protectsHead: true,
  placement: 'cheapest',
};

export const ROOMY: Strategy = {
  ...PACKED,
  name: 'roomy',
  description: 'smallest first, with some CPUs kept for short jobs',
  headroom: 0.45,
  protectsHead: false,
};

export const STRATEGIES: readonly Strategy[] = [
  PACKED,
  {
    ...PACKED,
    name: 'narrow',
    description: 'narrow jobs first, with no CPUs held back',
    widthExponent: 1.5,
  },
  ROOMY,
  {
    ...ROOMY,
    name: 'spacious',
    description: 'smallest first, with many CPUs kept for short jobs',
    headroom: 0.7,
  },
  {
    ...ROOMY,
    name: 'snug',
    description: 'as roomy, in the pool that a job fills best',
    placement: 'tightest',
  },
];
