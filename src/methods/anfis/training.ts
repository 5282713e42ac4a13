import { descend, premiseGradient } from './gradient.ts';
import { fitConsequents } from './least-squares.ts';
import { rootMeanSquareError, type Network, type Premises, type Sample } from './network.ts';

const TRAINING_SHARE = 0.7;
const FIRST_STEP = 0.01;

export interface Trained {
  readonly network: Network;
  /** Root mean square, like the next. */
  readonly trainingError: number;
  readonly validationError: number;
}

/**
 * Jang's hybrid rule: each epoch moves the sets one gradient step, and fits the consequents again by
 * least squares. It learns from the first 70% of the samples and keeps the epoch that fits those best.
 * The rest decide nothing, so their error is a fair test.
 */
export function train(premises: Premises, samples: readonly Sample[], epochs: number): Trained {
  const training = samples.slice(0, Math.round(TRAINING_SHARE * samples.length));
  let network = fitConsequents(premises, training);
  let best = { network, trainingError: rootMeanSquareError(network, training) };
  const step = new AdaptiveStep(FIRST_STEP, best.trainingError);

  for (let epoch = 0; epoch < epochs; epoch++) {
    const moved = descend(network.premises, premiseGradient(network, training), step.size);
    network = fitConsequents(moved, training);
    const trainingError = rootMeanSquareError(network, training);
    if (trainingError < best.trainingError) best = { network, trainingError };
    step.observe(trainingError);
  }
  const validation = samples.slice(training.length);
  return { ...best, validationError: rootMeanSquareError(best.network, validation) };
}

/** What the step is multiplied by after these moves of the error. */
const STEP_FACTORS = new Map([
  ['down down down down', 1.1],
  ['up down up down', 0.9],
]);

/** A step that grows while the error falls steadily, and shrinks when it swings. */
export class AdaptiveStep {
  /** The latest moves of the error since the size last changed. */
  private moves: string[] = [];

  constructor(
    public size: number,
    private error: number,
  ) {}

  observe(error: number): void {
    this.moves = [...this.moves.slice(-3), error < this.error ? 'down' : 'up'];
    this.error = error;
    const factor = STEP_FACTORS.get(this.moves.join(' '));
    if (factor === undefined) return;
    this.size *= factor;
    this.moves = [];
  }
}
