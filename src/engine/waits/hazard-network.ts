import { chanceFrom } from '../../methods/log-odds.ts';
import { Perceptron, type Input } from '../../methods/perceptron.ts';
import { Random } from '../../methods/random.ts';
import { BINS } from './bins.ts';
import { INPUTS, LANDMARKS, type Features } from './features.ts';

/**
 * The first outputs apply to all bins, so what is learnt at one length of wait carries over to the others. One
 * scales the first guess. For each landmark, one adds to the hazard near it, and one to all hazards after it.
 */
const SHARED = 1 + 2 * LANDMARKS;
export const NETWORK_SHAPE = { inputs: INPUTS, hidden: 32, outputs: SHARED + BINS };
/** Outputs that touch many bins are scaled down, or they would learn too fast. */
const SCALE = { guess: 0.15, after: 0.5 };

/** Learns by how much the first guess of each bin's hazard is wrong. */
export class HazardNetwork {
  readonly perceptron = new Perceptron(NETWORK_SHAPE, new Random(1));
  private readonly outputs = new Float64Array(NETWORK_SHAPE.outputs);
  private readonly errors = new Float64Array(BINS);

  /** As log odds, for the first `bins`. */
  hazardsOf(
    input: Features & Input,
    bins = BINS,
    hazards: Float64Array = new Float64Array(BINS),
  ): Float64Array {
    const { outputs } = this;
    const { guess, landmarks } = input;
    this.perceptron.run(input, outputs, SHARED + bins);
    for (let bin = 0; bin < bins; bin++)
      hazards[bin] = (1 + SCALE.guess * outputs[0]!) * guess[bin]! + outputs[SHARED + bin]!;
    for (let mark = 0; mark < LANDMARKS; mark++) {
      const place = landmarks[mark]!;
      for (let bin = firstBinAt(place); bin < bins; bin++)
        hazards[bin]! +=
          outputs[1 + 2 * mark]! * nearness(bin, place) +
          outputs[2 + 2 * mark]! * afterness(bin, place);
    }
    return hazards;
  }

  /** Learns what happened in the first `bins`: a start in `startBin`, and none in the others. */
  learn(input: Features & Input, bins: number, startBin: number, weight: number): void {
    const { outputs, errors } = this;
    const { guess, landmarks } = input;
    this.hazardsOf(input, bins, errors);
    outputs.fill(0);
    for (let bin = 0; bin < bins; bin++) {
      const error = weight * (Number(bin === startBin) - chanceFrom(errors[bin]!));
      outputs[SHARED + bin] = errors[bin] = error;
      outputs[0]! += error * SCALE.guess * guess[bin]!;
    }
    for (let mark = 0; mark < LANDMARKS; mark++) {
      const place = landmarks[mark]!;
      for (let bin = firstBinAt(place); bin < bins; bin++) {
        outputs[1 + 2 * mark]! += errors[bin]! * nearness(bin, place);
        outputs[2 + 2 * mark]! += errors[bin]! * afterness(bin, place);
      }
    }
    this.perceptron.learn(input, outputs, SHARED + bins);
  }
}

/** The first bin that a landmark touches. One at 0 touches none. */
function firstBinAt(place: number): number {
  return place > 0 ? Math.max(0, Math.floor(place - 0.5)) : BINS;
}

function nearness(bin: number, place: number): number {
  return Math.max(0, 1 - Math.abs(bin + 0.5 - place));
}

function afterness(bin: number, place: number): number {
  return SCALE.after * Math.max(0, Math.min(1, bin + 1 - place));
}
