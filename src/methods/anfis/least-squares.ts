import { CholeskyDecomposition, Matrix } from 'ml-matrix';
import {
  memberships,
  ruleCount,
  strengths,
  type Network,
  type Premises,
  type Sample,
} from './network.ts';

/** Equal to starting Jang's recursive least squares from a million times the identity. */
export const RIDGE = 1e-6;

/**
 * The forward pass: the consequents that fit the samples best under these premises. A grid of rules has
 * far more coefficients than there are samples, so this solves the dual, with one unknown a sample.
 */
export function fitConsequents(premises: Premises, samples: readonly Sample[]): Network {
  const multipliers = new CholeskyDecomposition(ridgedKernel(premises, samples))
    .solve(Matrix.columnVector(samples.map(({ target }) => target)))
    .getColumn(0);

  const consequents = new Float64Array(ruleCount(premises) * (premises.length + 1));
  samples.forEach(({ inputs }, sample) => {
    const terms = [...inputs, 1].map((term) => term * multipliers[sample]!);
    let at = 0;
    for (const strength of strengths(premises, inputs))
      for (const term of terms) consequents[at++]! += strength * term;
  });
  return { premises, consequents };
}

/** The inner products of the samples' regressors. The sum over rules factors into one sum an input. */
function ridgedKernel(premises: Premises, samples: readonly Sample[]): Matrix {
  const degrees = samples.map(({ inputs }) => memberships(premises, inputs));
  const kernel = new Matrix(samples.length, samples.length);
  for (let a = 0; a < samples.length; a++) {
    for (let b = 0; b <= a; b++) {
      let product = 1 + dot(samples[a]!.inputs, samples[b]!.inputs);
      for (let input = 0; input < premises.length; input++)
        product *= dot(degrees[a]![input]!, degrees[b]![input]!);
      kernel.set(a, b, product).set(b, a, a === b ? product + RIDGE : product);
    }
  }
  return kernel;
}

function dot(a: readonly number[], b: readonly number[]): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += a[at]! * b[at]!;
  return sum;
}
