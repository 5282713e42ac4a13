import type { Element, Template } from '../../methods/template-distance.ts';
import type { Action } from './actions.ts';

/** What is known of a batch and of the grid when an action must be chosen. Each runs from 0 to 1. */
export const FEATURES = [
  'deadline',
  'service',
  'priority',
  'tightness',
  'satisfaction',
  'completion',
  'utilisation',
  'balance',
  'scarcity',
] as const;

export type Features = Readonly<Record<(typeof FEATURES)[number], number>>;

/** A deadline is tight when the service time is more than this share of it. */
export const TIGHT = 1 / 2;
export const HIGH_PRIORITY = 2 / 3;
export const HEAVY = 0.75;
const BALANCED = 0.8;
/** More jobs wait than CPUs are idle. */
const SCARCE = 1 / 2;

export interface Seed {
  readonly number: number;
  readonly description: string;
  /** Only the features that the situation speaks of. */
  readonly centre: Partial<Features>;
  readonly action: Action;
}

/** The six situations that the policy knows before it has any experience. */
export const SEEDS: readonly Seed[] = [
  {
    number: 1,
    description: 'tight deadlines, high priority',
    centre: { tightness: 0.75, priority: 0.85 },
    action: 'make-room',
  },
  {
    number: 2,
    description: 'tight deadlines, heavy load, no scarcity',
    centre: { tightness: 0.75, priority: 0.35, utilisation: 0.9, scarcity: 0.25 },
    action: 'slow-down',
  },
  {
    number: 3,
    description: 'normal deadlines, unbalanced load',
    centre: { tightness: 0.25, balance: 0.4 },
    action: 'baco',
  },
  {
    number: 4,
    description: 'normal deadlines, heavy load, scarcity',
    centre: { tightness: 0.25, utilisation: 0.9, scarcity: 0.75 },
    action: 'auction',
  },
  {
    number: 5,
    description: 'tight deadlines, light load',
    centre: { tightness: 0.75, utilisation: 0.4 },
    action: 'nearby',
  },
  {
    number: 6,
    description: 'normal deadlines, balanced load',
    centre: { tightness: 0.25, balance: 0.9 },
    action: 'pso',
  },
];

/** The kind of the one case that the six leave out. */
const UNFORESEEN = 0;

/** The number of the seeded situation that applies. They overlap, so the order here decides. */
export function kindOf({ tightness, priority, utilisation, balance, scarcity }: Features): number {
  const [heavy, scarce] = [utilisation >= HEAVY, scarcity > SCARCE];
  if (tightness > TIGHT) {
    if (priority >= HIGH_PRIORITY) return 1;
    if (!heavy) return 5;
    return scarce ? UNFORESEEN : 2;
  }
  if (heavy && scarce) return 4;
  return balance < BALANCED ? 3 : 6;
}

export function seedOf(kind: number): Seed | undefined {
  return SEEDS.find(({ number }) => number === kind);
}

export function describeKind(kind: number): string {
  return seedOf(kind)?.description ?? 'tight deadlines, heavy load, scarcity';
}

/** The features as a template. The kind is included, so that batches on either side of a threshold are far apart. */
export function templateOf(features: Partial<Features>, kind: number): Template {
  const template = new Map<string, Element>([
    ['kind', { name: 'kind', metric: 'label', value: String(kind) }],
  ]);
  for (const name of FEATURES) {
    const value = features[name];
    if (value !== undefined) template.set(name, { name, metric: 'share', value, range: 1 });
  }
  return template;
}
