/** A fuzzy inference system, as plain data. */
import type { SET_DEFUZZIFIERS, VALUE_DEFUZZIFIERS } from './defuzzifiers.ts';
import type { CONJUNCTIONS, DISJUNCTIONS, HEDGES } from './operators.ts';
import type { ShapeName } from './shapes.ts';

export type FuzzySystem = MamdaniSystem | SugenoSystem;

interface RuleBase {
  readonly name: string;
  readonly inputs: readonly Variable<FuzzySet>[];
  readonly rules: readonly Rule[];
  readonly and: keyof typeof CONJUNCTIONS;
  readonly or: keyof typeof DISJUNCTIONS;
}

/** Each rule concludes a fuzzy set. The sets are cut to their rules' strengths, and merged. */
export interface MamdaniSystem extends RuleBase {
  readonly type: 'mamdani';
  readonly outputs: readonly Variable<FuzzySet>[];
  readonly implication: keyof typeof CONJUNCTIONS;
  readonly aggregation: keyof typeof DISJUNCTIONS;
  readonly defuzzifier: keyof typeof SET_DEFUZZIFIERS;
}

/** Each rule concludes a number. The numbers are weighted by their rules' strengths. */
export interface SugenoSystem extends RuleBase {
  readonly type: 'sugeno';
  readonly outputs: readonly Variable<Formula>[];
  readonly defuzzifier: keyof typeof VALUE_DEFUZZIFIERS;
}

export interface Variable<Term = FuzzySet | Formula> {
  readonly name: string;
  readonly range: readonly [low: number, high: number];
  readonly terms: readonly Term[];
  /** Whether a value outside the range is moved to its nearer end. */
  readonly clamped?: boolean;
  /** An output's value when no rule says anything of it. */
  readonly fallback?: number;
}

export interface FuzzySet {
  readonly name: string;
  readonly shape: ShapeName;
  readonly parameters: readonly number[];
}

export interface Formula {
  readonly name: string;
  readonly shape: 'constant' | 'linear';
  /** The constant comes last. In a linear formula, a coefficient for each input comes before it. */
  readonly parameters: readonly number[];
}

export interface Rule {
  /** An input that has no clause does not matter to the rule. */
  readonly conditions: readonly Clause[];
  readonly connective: 'and' | 'or';
  readonly conclusions: readonly Clause[];
  /** From 0 to 1. It scales the rule's strength. */
  readonly weight: number;
}

/** "Variable is [not] [very] term", by their positions from 0. */
export interface Clause {
  readonly variable: number;
  readonly term: number;
  readonly negated?: boolean;
  readonly hedge?: keyof typeof HEDGES;
}

/** The value that lies this share of the way through a variable's range. */
export function along({ range: [low, high] }: Variable, share: number): number {
  return low + share * (high - low);
}
