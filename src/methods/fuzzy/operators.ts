/** Ways to combine and to modify degrees of truth, under the names that `.fis` files give them. */
import { smooth } from './shapes.ts';

type Operator = (a: number, b: number) => number;

const product: Operator = (a, b) => a * b;
const probabilisticOr: Operator = (a, b) => a + b - a * b;

/** For AND, and for implication. Each leaves its other argument unchanged by 1. */
export const CONJUNCTIONS = {
  min: (a, b) => Math.min(a, b),
  prod: product,
  algebraic_product: product,
  bounded_difference: (a, b) => Math.max(0, a + b - 1),
  drastic_product: (a, b) => (Math.max(a, b) === 1 ? Math.min(a, b) : 0),
  einstein_product: (a, b) => (a * b) / (2 - probabilisticOr(a, b)),
  hamacher_product: (a, b) => (a + b === 0 ? 0 : (a * b) / probabilisticOr(a, b)),
} satisfies Record<string, Operator>;

/** For OR, and for aggregation. Each leaves its other argument unchanged by 0. */
export const DISJUNCTIONS = {
  max: (a, b) => Math.max(a, b),
  probor: probabilisticOr,
  algebraic_sum: probabilisticOr,
  sum: (a, b) => a + b,
  bounded_sum: (a, b) => Math.min(1, a + b),
  drastic_sum: (a, b) => (Math.min(a, b) === 0 ? Math.max(a, b) : 1),
  einstein_sum: (a, b) => (a + b) / (1 + a * b),
  hamacher_sum: (a, b) => (a * b === 1 ? 1 : (a + b - 2 * a * b) / (1 - a * b)),
} satisfies Record<string, Operator>;

/** MATLAB has no hedges. These are as fuzzylite defines them. */
export const HEDGES = {
  somewhat: (degree) => Math.sqrt(degree),
  very: (degree) => degree ** 2,
  extremely: smooth,
  'very very': (degree) => degree ** 4,
} satisfies Record<string, (degree: number) => number>;
