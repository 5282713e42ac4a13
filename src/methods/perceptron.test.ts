import { expect, test } from 'vitest';
import { Perceptron } from './perceptron.ts';
import { Random } from './random.ts';

const create = (seed = 1) =>
  new Perceptron({ inputs: 3, hidden: 16, outputs: 1 }, new Random(seed));

function outputOf(network, input) {
  const outputs = new Float64Array(1);
  network.run(input, outputs, 1);
  return outputs[0];
}

function train(network, examples) {
  for (let round = 0; round < 2000; round++)
    for (const [input, target] of examples)
      network.learn(input, Float64Array.of(target - outputOf(network, input)), 1);
}

test('a network starts at 0, learns exclusive or, and is restored exactly', () => {
  const network = create();
  const examples = [-1, 1].flatMap((a) =>
    [-1, 1].map((b) => [{ values: Float64Array.of(a, 0, b), embeddings: [] }, a * b]),
  );
  expect(outputOf(network, examples[0][0])).toBe(0);
  train(network, examples);
  const copy = create(2);
  copy.restore(network.save());
  for (const [input, target] of examples) {
    expect(outputOf(network, input)).toBeCloseTo(target, 1);
    expect(outputOf(copy, input)).toBe(outputOf(network, input));
  }
});

test('embeddings tell apart inputs that are otherwise the same', () => {
  const network = create();
  const values = Float64Array.of(1, 1, 1);
  const examples = [2, -1].map((target) => [
    { values, embeddings: [network.newEmbedding()] },
    target,
  ]);
  train(network, examples);
  for (const [input, target] of examples) expect(outputOf(network, input)).toBeCloseTo(target, 1);
});
