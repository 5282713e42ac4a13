import { SET_DEFUZZIFIERS, VALUE_DEFUZZIFIERS } from './defuzzifiers.ts';
import { CONJUNCTIONS, DISJUNCTIONS, HEDGES } from './operators.ts';
import { membershipOf } from './shapes.ts';
import {
  along,
  type Clause,
  type Formula,
  type FuzzySystem,
  type MamdaniSystem,
  type Rule,
  type SugenoSystem,
  type Variable,
} from './system.ts';

/** A Mamdani output's range is cut into this many slices, and its sets are read at their middles. */
const SLICES = 200;

/** A value for each output, or nothing for one that no rule sets and that has no fallback. */
type Inference = (inputs: readonly number[]) => (number | undefined)[];

/** What a rule that fired says of one output. */
interface Verdict {
  readonly clause: Clause;
  readonly strength: number;
}

type Resolver = (verdicts: readonly Verdict[], inputs: readonly number[]) => number | undefined;

/** Prepares a system to be evaluated many times. */
export function inferenceOf(system: FuzzySystem): Inference {
  const memberships = system.inputs.map(({ terms }) =>
    terms.map(({ shape, parameters }) => membershipOf(shape, parameters)),
  );
  const resolvers = system.outputs.map((_, output) =>
    system.type === 'mamdani' ? mamdani(system, output) : sugeno(system, output),
  );
  return (values) => {
    const inputs = system.inputs.map((input, index) => confined(input, values[index]!));
    const degrees = memberships.map((sets, input) => sets.map((set) => set(inputs[input]!)));
    const verdicts = resolvers.map((): Verdict[] => []);
    for (const rule of system.rules) {
      let strength = strengthOf(rule, degrees, system);
      if (strength === 0) continue;
      for (const clause of rule.conclusions) {
        // As in fuzzylite, a hedge on one conclusion carries over to the rule's later ones.
        strength = hedged(clause, strength);
        verdicts[clause.variable]!.push({ clause, strength });
      }
    }
    return system.outputs.map((output, index) => {
      const value = resolvers[index]!(verdicts[index]!, inputs);
      return value === undefined ? output.fallback : confined(output, value);
    });
  };
}

function confined({ clamped, range: [low, high] }: Variable, value: number): number {
  return clamped ? Math.min(high, Math.max(low, value)) : value;
}

function strengthOf(rule: Rule, degrees: readonly number[][], { and, or }: FuzzySystem): number {
  const needsAll = rule.connective === 'and';
  const connect = needsAll ? CONJUNCTIONS[and] : DISJUNCTIONS[or];
  let truth = needsAll ? 1 : 0;
  for (const clause of rule.conditions) {
    const degree = hedged(clause, degrees[clause.variable]![clause.term]!);
    truth = connect(truth, clause.negated ? 1 - degree : degree);
  }
  return truth * rule.weight;
}

function hedged({ hedge }: Clause, degree: number): number {
  return hedge ? HEDGES[hedge](degree) : degree;
}

function mamdani(system: MamdaniSystem, output: number): Resolver {
  const variable = system.outputs[output]!;
  const imply = CONJUNCTIONS[system.implication];
  const aggregate = DISJUNCTIONS[system.aggregation];
  const heights = new Float64Array(SLICES);
  const middles = heights.map((_, slice) => along(variable, (slice + 0.5) / SLICES));
  const sets = variable.terms.map((set) => middles.map(membershipOf(set.shape, set.parameters)));

  return (verdicts) => {
    const telling = system.aggregation === 'max' ? strongest(verdicts) : verdicts;
    heights.fill(0);
    for (const { clause, strength } of telling) {
      const set = sets[clause.term]!;
      for (let slice = 0; slice < SLICES; slice++) {
        const degree = clause.negated ? 1 - set[slice]! : set[slice]!;
        if (degree > 0) heights[slice] = aggregate(heights[slice]!, imply(strength, degree));
      }
    }
    if (heights.every((height) => height === 0)) return undefined;
    return along(variable, SET_DEFUZZIFIERS[system.defuzzifier](heights) / SLICES);
  };
}

/** Under `max`, the strongest rule that concludes a set hides all the others that do. */
function strongest(verdicts: readonly Verdict[]): Iterable<Verdict> {
  const bySet = new Map<number, Verdict>();
  for (const verdict of verdicts) {
    const set = 2 * verdict.clause.term + (verdict.clause.negated ? 1 : 0);
    if (verdict.strength > (bySet.get(set)?.strength ?? 0)) bySet.set(set, verdict);
  }
  return bySet.values();
}

function sugeno(system: SugenoSystem, output: number): Resolver {
  const formulas = system.outputs[output]!.terms;
  return (verdicts, inputs) => {
    let [weightedSum, weight] = [0, 0];
    for (const { clause, strength } of verdicts) {
      weightedSum += strength * valueOf(formulas[clause.term]!, inputs);
      weight += strength;
    }
    return weight > 0 ? VALUE_DEFUZZIFIERS[system.defuzzifier](weightedSum, weight) : undefined;
  };
}

function valueOf({ parameters }: Formula, inputs: readonly number[]): number {
  const last = parameters.length - 1;
  return parameters.reduce(
    (sum, factor, index) => sum + (index === last ? factor : factor * inputs[index]!),
    0,
  );
}
