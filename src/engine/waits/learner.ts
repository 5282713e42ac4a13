import { chanceFrom } from '../../methods/log-odds.ts';
import { Perceptron, type SavedPerceptron } from '../../methods/perceptron.ts';
import { Random } from '../../methods/random.ts';
import { BINS, placeOf } from './bins.ts';
import { FEATURES } from './features.ts';

const SHAPE = { inputs: FEATURES, hidden: 48, outputs: BINS };
const MOST_EXAMPLES = 20_000;
const STEPS_PER_EXAMPLE = 8;

/** What was known at a job's submission, and how long it has been seen to wait. */
export interface Example {
  readonly features: Float64Array;
  readonly guess: Float64Array;
  readonly submitMs: number;
  /** Until it started or was lost from sight. `Infinity` while it waits. */
  waitedMs: number;
  started: boolean;
  weight: number;
}

/** Learns by how much the first guess of each bin's hazard is wrong. */
export class HazardLearner {
  private readonly random = new Random(1);
  private readonly network = new Perceptron(SHAPE, this.random);
  private examples: Example[] = [];
  private readonly errors = new Float64Array(BINS);

  hazardsOf(features: Float64Array, guess: Float64Array): Float64Array {
    const hazards = guess.slice();
    this.network.addOutputs(features, hazards);
    return hazards;
  }

  add(example: Example): void {
    this.examples.push(example);
    if (this.examples.length > 1.25 * MOST_EXAMPLES)
      this.examples = this.examples.slice(-MOST_EXAMPLES);
  }

  /** Trains on examples at random. The recent ones are drawn more often, since queues change. */
  train(nowMs: number): void {
    const { examples, random } = this;
    for (let step = 0; step < STEPS_PER_EXAMPLE && examples.length > 0; step++) {
      const back = Math.floor(examples.length * random.next() ** 4);
      this.learn(examples[examples.length - 1 - back]!, nowMs);
    }
  }

  save(): { network: SavedPerceptron } {
    return { network: this.network.save() };
  }

  restore(saved: { network: SavedPerceptron }): void {
    this.network.restore(saved.network);
  }

  /** A bin counts once its end has passed. To count a start sooner would favour short waits. */
  private learn(
    { features, guess, submitMs, waitedMs, started, weight }: Example,
    nowMs: number,
  ): void {
    const { network, errors } = this;
    const lastBin = Math.floor(placeOf(waitedMs));
    const known = Math.min(BINS, Math.floor(placeOf(nowMs - submitMs)), lastBin + Number(started));
    if (known <= 0) return;
    errors.set(guess);
    network.addOutputs(features, errors, known);
    for (let bin = 0; bin < known; bin++)
      errors[bin] = weight * (Number(bin === lastBin) - chanceFrom(errors[bin]!));
    network.learn(features, errors, known);
  }
}
