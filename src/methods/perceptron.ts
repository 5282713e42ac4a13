import type { Random } from './random.ts';

export interface Shape {
  readonly inputs: number;
  readonly hidden: number;
  readonly outputs: number;
}

/** What is learnt about one member of an open-ended kind: a bias for each hidden unit, then its evidence. */
export type Embedding = Float64Array;

export interface Input {
  readonly values: Float64Array;
  readonly embeddings: readonly Embedding[];
}

export type SavedPerceptron = { weights: number[]; evidence: number[] };

/** The size of a step, and the share of evidence that is kept at each. Without forgetting, learning would stop. */
const UNITS = { rate: 0.04, kept: 0.9999 };
const EMBEDDINGS = { rate: 0.15, kept: 0.999 };

/**
 * A network with one hidden layer of rectified units, which learns one example at a time. Its outputs are 0 until
 * it has learnt. Steps shrink as in AdaGrad, by each unit's evidence: the sum of its squared errors.
 */
export class Perceptron {
  /** A row for each hidden unit, then one for each output. A row ends with its bias. */
  private readonly weights: Float64Array;
  private readonly evidence: Float64Array;
  /** The hidden units' values for the last input, then 1 for the bias. */
  private readonly active: Float64Array;
  private readonly hiddenErrors: Float64Array;

  constructor(
    private readonly shape: Shape,
    random: Random,
  ) {
    const { inputs, hidden, outputs } = shape;
    this.weights = new Float64Array(weightCount(shape));
    for (let at = 0; at < hidden * (inputs + 1); at++)
      this.weights[at] = random.normal() / Math.sqrt(inputs);
    this.evidence = new Float64Array(hidden + outputs);
    this.active = new Float64Array(hidden + 1).fill(1);
    this.hiddenErrors = new Float64Array(hidden + 1);
  }

  newEmbedding(): Embedding {
    return new Float64Array(this.shape.hidden + 1);
  }

  /** Writes the first `count` outputs. */
  run({ values, embeddings }: Input, outputs: Float64Array, count: number): void {
    const { weights, active } = this;
    const { inputs, hidden } = this.shape;
    let row = 0;
    for (let unit = 0; unit < hidden; unit++, row += inputs + 1) {
      let sum = weights[row + inputs]! + dot(weights, row, values, inputs);
      for (const embedding of embeddings) sum += embedding[unit]!;
      active[unit] = sum > 0 ? sum : 0;
    }
    for (let output = 0; output < count; output++, row += hidden + 1)
      outputs[output] = dot(weights, row, active, hidden + 1);
  }

  /** Takes one step for the input of the last `run`. An error is positive if its output should rise. */
  learn({ values, embeddings }: Input, errors: Float64Array, count: number): void {
    const { weights, evidence, active, hiddenErrors } = this;
    const { inputs, hidden } = this.shape;
    hiddenErrors.fill(0);
    for (let output = 0; output < count; output++) {
      const error = errors[output]!;
      if (error === 0) continue;
      const row = hidden * (inputs + 1) + output * (hidden + 1);
      const step = error * rateAfter(evidence, hidden + output, error ** 2, UNITS);
      for (let unit = 0; unit <= hidden; unit++) {
        hiddenErrors[unit]! += error * weights[row + unit]!;
        weights[row + unit]! += step * active[unit]!;
      }
    }
    let squares = 0;
    for (let unit = 0; unit < hidden; unit++) {
      if (active[unit] === 0) continue;
      const [row, error] = [unit * (inputs + 1), hiddenErrors[unit]!];
      const step = error * rateAfter(evidence, unit, error ** 2, UNITS);
      for (let at = 0; at < inputs; at++) weights[row + at]! += step * values[at]!;
      weights[row + inputs]! += step;
      squares += error ** 2;
    }
    for (const embedding of embeddings) {
      const rate = rateAfter(embedding, hidden, squares, EMBEDDINGS);
      for (let unit = 0; unit < hidden; unit++)
        if (active[unit]! > 0) embedding[unit]! += rate * hiddenErrors[unit]!;
    }
  }

  save(): SavedPerceptron {
    return { weights: [...this.weights], evidence: [...this.evidence] };
  }

  restore({ weights, evidence }: SavedPerceptron): void {
    this.weights.set(weights);
    this.evidence.set(evidence);
  }
}

export function weightCount({ inputs, hidden, outputs }: Shape): number {
  return hidden * (inputs + 1) + outputs * (hidden + 1);
}

/** Adds a squared error to one entry of `evidence`, and gives the rate that then applies. */
function rateAfter(evidence: Float64Array, at: number, square: number, pace: typeof UNITS): number {
  evidence[at] = pace.kept * evidence[at]! + square;
  return pace.rate / Math.sqrt(1 + evidence[at]);
}

/** Keeps two sums, which the processor works on side by side. */
function dot(weights: Float64Array, row: number, values: Float64Array, length: number): number {
  let even = length % 2 === 1 ? weights[row + length - 1]! * values[length - 1]! : 0;
  let odd = 0;
  for (let at = 1; at < length; at += 2) {
    even += weights[row + at - 1]! * values[at - 1]!;
    odd += weights[row + at]! * values[at]!;
  }
  return even + odd;
}
