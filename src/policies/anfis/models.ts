/** The two trained models. The paper gives neither its samples nor their formula, so both are ours. */
import { evenPremises, type Sample } from '../../methods/anfis/network.ts';
import { train, type Trained } from '../../methods/anfis/training.ts';
import { Random } from '../../methods/random.ts';

export const DEFAULT_EPOCHS = 10;

/**
 * The width of the fuzzy sets. At the usual 1, most rules see too few samples, and validation error is ten
 * times higher.
 */
const SPREAD = 3;

/** Fixed, so that the models are the same whatever the seed of a run. */
const SAMPLE_SEED = 1;

export interface Models {
  /** From `NodeInputs` to a load between 0 and 1. */
  readonly node: Trained;
  /** From the loads of a cluster's four quarters, lightest first, to its own. */
  readonly cluster: Trained;
}

export type NodeInputs = readonly [queue: number, burst: number, busy: number, available: number];

/**
 * What the node model is taught. Burst time weighs most, as the only input that knows how long jobs
 * are. A queue is worse when its jobs are long, and a lack of room is worse when the CPUs are busy.
 */
function nodeLoad([queue, burst, busy, available]: NodeInputs): number {
  return (
    0.15 * queue +
    0.45 * burst +
    0.15 * queue * burst +
    0.1 * busy ** 2 +
    0.15 * (1 - available) * (0.5 + 0.5 * busy)
  );
}

const modelsByEpochs = new Map<number, Models>();

/** Training takes a second or two and always ends the same way, so a process does it once. */
export function trainedModels(epochs: number): Models {
  const models = modelsByEpochs.get(epochs) ?? trainModels(epochs, new Random(SAMPLE_SEED));
  modelsByEpochs.set(epochs, models);
  return models;
}

function trainModels(epochs: number, random: Random): Models {
  const nodes = Array.from({ length: 600 }, () => nodeSample(random));
  const clusters = Array.from({ length: 300 }, () => clusterSample(random));
  return {
    node: train(evenPremises([5, 5, 5, 3], SPREAD), nodes, epochs),
    cluster: train(evenPremises([5, 5, 5, 5], SPREAD), clusters, epochs),
  };
}

function nodeSample(random: Random): Sample {
  const inputs = [random.next(), random.next(), random.next(), random.next()] as const;
  return { inputs, target: nodeLoad(inputs) };
}

/** Quarters of a balanced cluster are nearly alike, which four independent draws almost never are. */
function clusterSample(random: Random): Sample {
  const span = random.next();
  const low = random.between(0, 1 - span);
  const inputs = Array.from({ length: 4 }, () => random.between(low, low + span));
  inputs.sort((a, b) => a - b);
  return { inputs, target: inputs.reduce((sum, load) => sum + load, 0) / inputs.length };
}
