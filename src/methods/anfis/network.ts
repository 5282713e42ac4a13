/**
 * The network of Jang, "ANFIS: Adaptive-Network-Based Fuzzy Inference System": a first-order Sugeno
 * system with one rule for every combination of its inputs' sets. Inputs run from 0 to 1.
 */
export interface Network {
  readonly premises: Premises;
  /** Rule by rule, a slope for each input and then a constant. The last input's set changes fastest. */
  readonly consequents: Float64Array;
}

/** The sets of each input. */
export type Premises = readonly (readonly Gaussian[])[];

interface Gaussian {
  readonly centre: number;
  /** The standard deviation. */
  readonly width: number;
}

export interface Sample {
  readonly inputs: readonly number[];
  readonly target: number;
}

/** A Gaussian's full width at half its height, in standard deviations. */
const HALF_HEIGHT_SPAN = 2 * Math.sqrt(2 * Math.LN2);

/** Evenly spaced sets, two or more an input. With a `spread` of 1, neighbours cross at half height. */
export function evenPremises(setCounts: readonly number[], spread: number): Premises {
  return setCounts.map((count) =>
    Array.from({ length: count }, (_, set) => ({
      centre: set / (count - 1),
      width: spread / (count - 1) / HALF_HEIGHT_SPAN,
    })),
  );
}

export function ruleCount(premises: Premises): number {
  return premises.reduce((count, sets) => count * sets.length, 1);
}

/** Each input's degree in each of its sets, scaled to sum to 1. */
export function memberships(premises: Premises, inputs: readonly number[]): number[][] {
  return premises.map((sets, input) => {
    const degrees = sets.map(({ centre, width }) =>
      Math.exp(-0.5 * ((inputs[input]! - centre) / width) ** 2),
    );
    const total = degrees.reduce((sum, degree) => sum + degree, 0);
    return degrees.map((degree) => degree / total);
  });
}

/** How strongly each rule fires. On a full grid, products of scaled degrees already sum to 1. */
export function strengths(premises: Premises, inputs: readonly number[]): number[] {
  const products = new Array<number>(ruleCount(premises)).fill(1);
  let filled = 1;
  for (const degrees of memberships(premises, inputs)) {
    // Backwards, so that each product is read before its place is written over.
    for (let rule = filled - 1; rule >= 0; rule--) {
      const product = products[rule]!;
      for (let set = 0; set < degrees.length; set++)
        products[rule * degrees.length + set] = product * degrees[set]!;
    }
    filled *= degrees.length;
  }
  return products;
}

export function ruleOutput(
  { consequents }: Network,
  rule: number,
  inputs: readonly number[],
): number {
  const first = rule * (inputs.length + 1);
  let output = consequents[first + inputs.length]!;
  for (let input = 0; input < inputs.length; input++)
    output += consequents[first + input]! * inputs[input]!;
  return output;
}

export function evaluate(network: Network, inputs: readonly number[]): number {
  const weights = strengths(network.premises, inputs);
  let output = 0;
  for (let rule = 0; rule < weights.length; rule++)
    output += weights[rule]! * ruleOutput(network, rule, inputs);
  return output;
}

export function rootMeanSquareError(network: Network, samples: readonly Sample[]): number {
  const squares = samples.reduce(
    (sum, { inputs, target }) => sum + (evaluate(network, inputs) - target) ** 2,
    0,
  );
  return Math.sqrt(squares / samples.length);
}
