import { describe, expect, test } from 'vitest';
import { inferenceOf } from './inference.ts';
import { CONJUNCTIONS, DISJUNCTIONS } from './operators.ts';
import { membershipOf } from './shapes.ts';

test.each([
  ['trimf', [0, 2, 6], { 0: 0, 1: 0.5, 2: 1, 5: 0.25, 7: 0 }],
  ['trimf', [1, 1, 3], { 0.99: 0, 1: 1, 2: 0.5 }],
  ['trapmf', [0, 2, 4, 4], { 1: 0.5, 3: 1, 4: 1, 4.01: 0 }],
  ['linsmf', [0, 4], { 1: 0.25, 9: 1 }],
  ['linzmf', [0, 4], { 1: 0.75, 9: 0 }],
  ['smf', [0, 4], { 0: 0, 1: 0.125, 2: 0.5, 3: 0.875, 9: 1 }],
  ['zmf', [0, 4], { 0: 1, 1: 0.875, 3: 0.125, 9: 0 }],
  ['pimf', [0, 4, 5, 9], { 1: 0.125, 4.5: 1, 6: 0.875 }],
  ['gaussmf', [2, 5], { 5: 1, 7: Math.exp(-0.5) }],
  ['gauss2mf', [1, 3, 2, 5], { 2: Math.exp(-0.5), 4: 1, 9: Math.exp(-2) }],
  ['gbellmf', [2, 1.5, 6], { 2: 1 / 9, 6: 1, 8: 0.5 }],
  ['sigmf', [Math.log(3), 4], { 4: 0.5, 5: 0.75 }],
  ['dsigmf', [Math.log(3), 4, Math.log(3), 6], { 5: 0.5 }],
  ['psigmf', [Math.log(3), 4, -Math.log(3), 6], { 5: 0.5625 }],
  ['rampmf', [4, 0], { 0: 1, 1: 0.75, 5: 0 }],
  ['rectmf', [1, 2], { 0: 0, 1: 1, 2: 1, 3: 0 }],
])('the shape %s %j', (shape, parameters, points) => {
  for (const [x, degree] of Object.entries(points))
    expect(membershipOf(shape, parameters)(Number(x)), `at ${x}`).toBeCloseTo(degree, 12);
});

test('1 is neutral to every conjunction, and 0 to every disjunction', () => {
  for (const degree of [0, 0.3, 1]) {
    for (const and of Object.values(CONJUNCTIONS)) {
      expect(and(degree, 1)).toBeCloseTo(degree, 12);
      expect(and(degree, 0)).toBe(0);
    }
    for (const or of Object.values(DISJUNCTIONS)) expect(or(0, degree)).toBeCloseTo(degree, 12);
  }
});

const variable = (high, ...terms) => ({
  name: '',
  range: [0, high],
  terms: terms.map(([shape, ...parameters]) => ({ name: '', shape, parameters })),
});
const is = (variable, term = 0, more = {}) => ({ variable, term, ...more });
const rule = (conditions, conclusions, more = {}) => ({
  conditions,
  conclusions,
  connective: 'and',
  weight: 1,
  ...more,
});
/** Two inputs, each as true as its value. */
const BASE = { and: 'min', or: 'max', inputs: [0, 1].map(() => variable(1, ['linsmf', 0, 1])) };

describe('a Sugeno system', () => {
  const sugeno = (more) => inferenceOf({ ...BASE, type: 'sugeno', defuzzifier: 'wtaver', ...more });

  test.each([
    ['AND', [is(0), is(1)], {}, {}, 0.25],
    ['AND as a product', [is(0), is(1)], {}, { and: 'prod' }, 0.2],
    ["AND as Einstein's product", [is(0), is(1)], {}, { and: 'einstein_product' }, 0.2 / 1.15],
    ['OR', [is(0), is(1)], { connective: 'or' }, {}, 0.8],
    ['OR as a probability', [is(0), is(1)], { connective: 'or' }, { or: 'probor' }, 0.85],
    ['an input left out', [is(1)], {}, {}, 0.8],
    ['NOT', [is(0, 0, { negated: true })], {}, {}, 0.75],
    ['NOT VERY', [is(1, 0, { negated: true, hedge: 'very' })], {}, {}, 0.36],
    ['a weight', [is(1)], { weight: 0.5 }, {}, 0.4],
  ])('gives a rule its strength by %s', (_, conditions, terms, methods, strength) => {
    const infer = sugeno({
      defuzzifier: 'wtsum',
      outputs: [variable(1, ['constant', 1])],
      rules: [rule(conditions, [is(0)], terms)],
      ...methods,
    });
    expect(infer([0.25, 0.8])[0]).toBeCloseTo(strength, 12);
  });

  test('averages each output over the rules that speak of it', () => {
    const infer = sugeno({
      outputs: [variable(1, ['linear', 4, 8, 1], ['constant', 2]), variable(1, ['constant', 7])],
      rules: [rule([is(0)], [is(0, 0)]), rule([is(1)], [is(0, 1), is(1, 0)])],
    });
    expect(infer([0.25, 0.75])).toEqual([0.25 * 8 + 0.75 * 2, 7]);
    expect(infer([1, 0])).toEqual([5, undefined]);
  });

  test('carries a hedge on one conclusion over to the later ones', () => {
    const very = { hedge: 'very' };
    const infer = sugeno({
      defuzzifier: 'wtsum',
      outputs: [0, 1, 2, 3].map(() => variable(1, ['constant', 1])),
      rules: [rule([is(0)], [is(0), is(1, 0, very), is(2), is(3, 0, very)])],
    });
    expect(infer([0.5, 0])).toEqual([1 / 2, 1 / 4, 1 / 4, 1 / 16]);
  });

  test('clamps an output, and falls back when no rule fires, if asked to', () => {
    const infer = sugeno({
      outputs: [{ ...variable(1, ['constant', 7]), clamped: true, fallback: 0.1 }],
      rules: [rule([is(0)], [is(0)])],
    });
    expect([infer([1, 0]), infer([0, 0])]).toEqual([[1], [0.1]]);
  });
});

describe('a Mamdani system', () => {
  const LEFT = rule([is(0)], [is(0, 0)]);
  const RIGHT = rule([is(1)], [is(0, 1)]);
  const mamdani = (more, inputs = [0.5, 1]) =>
    inferenceOf({
      ...BASE,
      type: 'mamdani',
      implication: 'min',
      aggregation: 'max',
      defuzzifier: 'centroid',
      outputs: [variable(10, ['rectmf', 0, 2], ['rectmf', 8, 10], ['trimf', 0, 0, 6])],
      rules: [LEFT, RIGHT],
      ...more,
    })(inputs)[0];

  test.each([
    ['centroid', 19 / 3],
    ['bisector', 8.5],
    ['som', 8],
    ['mom', 9],
    ['lom', 10],
  ])('finds the %s', (defuzzifier, value) => {
    expect(mamdani({ defuzzifier })).toBeCloseTo(value, 1);
  });

  test('bisects two equal areas in the middle of the gap between them', () => {
    expect(mamdani({ defuzzifier: 'bisector' }, [0.3, 0.3])).toBeCloseTo(5, 6);
  });

  test('clips a set or scales it', () => {
    const rules = [rule([is(0)], [is(0, 2)])];
    expect(mamdani({ rules })).toBeCloseTo(7 / 3, 3);
    expect(mamdani({ rules, implication: 'prod' })).toBeCloseTo(2, 3);
  });

  test('counts a repeated conclusion once by max, and each time by sum', () => {
    const rules = [LEFT, LEFT, RIGHT];
    expect(mamdani({ rules })).toBeCloseTo(19 / 3, 6);
    expect(mamdani({ rules, aggregation: 'sum' })).toBeCloseTo(5, 6);
  });

  test('takes a negated conclusion as the complement of its set', () => {
    expect(mamdani({ rules: [rule([is(0)], [is(0, 0, { negated: true })])] })).toBeCloseTo(6, 6);
  });

  test('has no answer when no rule fires', () => {
    expect(mamdani({}, [0, 0])).toBeUndefined();
  });
});
