import type { Random } from './random.ts';

export interface Shape {
  readonly inputs: number;
  readonly hidden: number;
  readonly outputs: number;
}

export type SavedPerceptron = { weights: number[]; evidence: number[] };

const RATE = 0.03;
/** The share of its evidence that a unit keeps at each step. Without forgetting, learning would come to a stop. */
const KEPT = 0.9999;
const FIRST_EVIDENCE = 1;

/**
 * A network with one hidden layer of rectified units, which learns one example at a time. Its outputs are 0 until
 * it has learnt. Steps shrink as in AdaGrad, with one sum of squared gradients for each unit.
 */
export class Perceptron {
  /** A row for each hidden unit, then one for each output. A row ends with its bias. */
  private readonly weights: Float64Array;
  private readonly evidence: Float64Array;
  private readonly active: Float64Array;
  private readonly blame: Float64Array;

  constructor(
    private readonly shape: Shape,
    random: Random,
  ) {
    const { inputs, hidden, outputs } = shape;
    this.weights = new Float64Array(hidden * (inputs + 1) + outputs * (hidden + 1));
    for (let at = 0; at < hidden * (inputs + 1); at++)
      this.weights[at] = random.normal() / Math.sqrt(inputs);
    this.evidence = new Float64Array(hidden + outputs).fill(FIRST_EVIDENCE);
    this.active = new Float64Array(hidden + 1).fill(1);
    this.blame = new Float64Array(hidden + 1);
  }

  /** Adds the first `count` outputs to `sums`. */
  addOutputs(input: Float64Array, sums: Float64Array, count = sums.length): void {
    const { weights, active } = this;
    const { inputs, hidden } = this.shape;
    let row = 0;
    for (let unit = 0; unit < hidden; unit++, row += inputs + 1)
      active[unit] = Math.max(0, weights[row + inputs]! + dot(weights, row, input, inputs));
    for (let output = 0; output < count; output++, row += hidden + 1)
      sums[output]! += dot(weights, row, active, hidden + 1);
  }

  /** Takes one step on the input of the last `addOutputs`. An error is what its output should rise by. */
  learn(input: Float64Array, errors: Float64Array, count: number): void {
    const { weights, active, blame } = this;
    const { inputs, hidden } = this.shape;
    blame.fill(0);
    for (let output = 0; output < count; output++) {
      const row = hidden * (inputs + 1) + output * (hidden + 1);
      const error = errors[output]!;
      const step = this.stepFor(hidden + output, error);
      for (let unit = 0; unit <= hidden; unit++) {
        blame[unit]! += error * weights[row + unit]!;
        weights[row + unit]! += step * active[unit]!;
      }
    }
    for (let unit = 0; unit < hidden; unit++) {
      if (active[unit] === 0) continue;
      const row = unit * (inputs + 1);
      const step = this.stepFor(unit, blame[unit]!);
      for (let at = 0; at < inputs; at++) weights[row + at]! += step * input[at]!;
      weights[row + inputs]! += step;
    }
  }

  save(): SavedPerceptron {
    return { weights: [...this.weights], evidence: [...this.evidence] };
  }

  restore({ weights, evidence }: SavedPerceptron): void {
    this.weights.set(weights);
    this.evidence.set(evidence);
  }

  private stepFor(unit: number, error: number): number {
    const evidence = FIRST_EVIDENCE + KEPT * (this.evidence[unit]! - FIRST_EVIDENCE) + error ** 2;
    this.evidence[unit] = evidence;
    return (RATE * error) / Math.sqrt(evidence);
  }
}

function dot(weights: Float64Array, row: number, values: Float64Array, length: number): number {
  let sum = 0;
  for (let at = 0; at < length; at++) sum += weights[row + at]! * values[at]!;
  return sum;
}
