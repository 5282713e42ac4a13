import { Matrix, solve } from 'ml-matrix';
import { expect, test } from 'vitest';
import { Random } from '../random.ts';
import { descend, premiseGradient } from './gradient.ts';
import { fitConsequents, RIDGE } from './least-squares.ts';
import { evaluate, evenPremises, rootMeanSquareError, strengths } from './network.ts';
import { AdaptiveStep, train } from './training.ts';

function samplesOf(count, dimensions, formula) {
  const random = new Random(1);
  return Array.from({ length: count }, () => {
    const inputs = Array.from({ length: dimensions }, () => random.next());
    return { inputs, target: formula(...inputs) };
  });
}

const wave = (x, y) => Math.sin(7 * x * x) * y;

test('neighbouring sets cross at half height', () => {
  const [[first, second]] = evenPremises([5], 1);
  expect([first.centre, second.centre]).toEqual([0, 0.25]);
  expect(Math.exp(-0.5 * (0.125 / first.width) ** 2)).toBeCloseTo(0.5, 12);
});

test('the output is the mean of the rules, weighted by how strongly they fire', () => {
  // At a distance of 1 these sets give 1/16, so at (0, 1) the rules fire as 16 : 256 : 1 : 16.
  const premises = evenPremises([2, 2], 1);
  const consequents = Float64Array.of(9, 1, 0, 9, 2, 1, 9, 0, 5, 9, 3, 4);
  expect(evaluate({ premises, consequents }, [0, 1])).toBeCloseTo(
    (16 * 1 + 256 * 3 + 1 * 5 + 16 * 7) / 289,
    12,
  );
});

test('the dual gives the same consequents as the normal equations', () => {
  const premises = evenPremises([3, 2], 1);
  const samples = samplesOf(40, 2, wave);
  const design = new Matrix(
    samples.map(({ inputs }) =>
      strengths(premises, inputs).flatMap((weight) => [...inputs, 1].map((x) => weight * x)),
    ),
  );
  const expected = solve(
    design
      .transpose()
      .mmul(design)
      .add(Matrix.eye(18, 18, RIDGE)),
    design.transpose().mmul(Matrix.columnVector(samples.map(({ target }) => target))),
  );
  expect([...fitConsequents(premises, samples).consequents]).toEqual(
    expected.getColumn(0).map((value) => expect.closeTo(value, 5)),
  );
});

test('the gradient agrees with finite differences', () => {
  const random = new Random(2);
  const premises = [3, 2, 4].map((count) =>
    Array.from({ length: count }, () => ({
      centre: random.next(),
      width: random.between(0.2, 0.6),
    })),
  );
  const network = { premises, consequents: new Float64Array(24 * 4).map(() => random.normal()) };
  const samples = samplesOf(20, 3, wave);
  const errorWith = (set, field, shift) => {
    const moved = premises.map((sets) =>
      sets.map((other) => (other === set ? { ...set, [field]: set[field] + shift } : other)),
    );
    return (
      (samples.length * rootMeanSquareError({ ...network, premises: moved }, samples) ** 2) / 2
    );
  };
  const slope = (set, field) =>
    expect.closeTo((errorWith(set, field, 1e-6) - errorWith(set, field, -1e-6)) / 2e-6, 5);

  expect(premiseGradient(network, samples)).toEqual(
    premises.map((sets) =>
      sets.map((set) => ({ centre: slope(set, 'centre'), width: slope(set, 'width') })),
    ),
  );
});

test('a step has its stated length, and is not taken on level ground', () => {
  const premises = [[{ centre: 1, width: 1 }]];
  expect(descend(premises, [[{ centre: 30, width: -40 }]], 0.5)).toEqual([
    [{ centre: 0.7, width: 1.4 }],
  ]);
  expect(descend(premises, [[{ centre: 0, width: 0 }]], 0.5)).toEqual(premises);
});

test.each([
  ['stays after three falls', [9, 8, 7], 1],
  ['grows after four', [9, 8, 7, 6], 1.1],
  ['needs four more to grow again', [9, 8, 7, 6, 5, 4, 3], 1.1],
  ['shrinks after two swings', [9, 11, 9, 11, 9], 0.9],
])('the step %s', (_, errors, size) => {
  const step = new AdaptiveStep(1, 10);
  for (const error of errors) step.observe(error);
  expect(step.size).toBe(size);
});

test('moving the sets fits better than least squares alone, on unseen samples too', () => {
  const [before, after] = [0, 40].map((epochs) =>
    train(evenPremises([3, 2], 1), samplesOf(200, 2, wave), epochs),
  );
  expect(after.trainingError).toBeLessThan(0.75 * before.trainingError);
  expect(after.validationError).toBeLessThan(0.75 * before.validationError);
});

test('the last 30% of the samples are only measured', () => {
  const samples = samplesOf(100, 2, wave);
  const spoiled = samples.map((sample, at) => (at < 70 ? sample : { ...sample, target: 9 }));
  const [clean, other] = [samples, spoiled].map((all) => train(evenPremises([3, 2], 1), all, 5));
  expect(other.network).toEqual(clean.network);
  expect(other.validationError).toBe(rootMeanSquareError(clean.network, spoiled.slice(70)));
});
