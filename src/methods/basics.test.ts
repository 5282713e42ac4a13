import { mean, standardDeviation } from 'simple-statistics';
import { expect, test } from 'vitest';
import { Random } from './random.ts';
import { studentT95 } from './student-t.ts';

test.each([
  [1, 12.706],
  [2, 4.303],
  [4, 2.776],
  [9, 2.262],
  [1000, 1.962],
])("Student's t with %i degrees of freedom is %d", (degrees, published) => {
  expect(studentT95(degrees)).toBeCloseTo(published, 3);
});

test('the first numbers of neighbouring seeds are spread evenly', () => {
  const firsts = Array.from({ length: 2000 }, (_, seed) => new Random(seed).next());
  expect(mean(firsts)).toBeCloseTo(0.5, 1);
  expect(standardDeviation(firsts)).toBeCloseTo(Math.sqrt(1 / 12), 1);
});

test('normal numbers have mean 0 and deviation 1', () => {
  const random = new Random(1);
  const samples = Array.from({ length: 20_000 }, () => random.normal());
  expect([mean(samples), standardDeviation(samples)]).toEqual([
    expect.closeTo(0, 1),
    expect.closeTo(1, 1),
  ]);
});
