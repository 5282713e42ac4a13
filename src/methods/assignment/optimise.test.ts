import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Random } from '../random.ts';
import { EjectionSearch } from './ejection-search.ts';
import { optimise } from './optimise.ts';
import { indices, makespan } from './problem.ts';
import { relax } from './relaxation.ts';
import { firstAssignment } from './rounding.ts';

const never = () => false;

function solve(problem, steps, timeIsUp = never) {
  const relaxation = relax(problem, timeIsUp);
  const outcome = optimise(problem, relaxation, { random: new Random(1), steps, timeIsUp });
  return { ...relaxation, ...outcome, length: makespan(problem, outcome.machineOf) };
}

function bruteForce(problem, placed = []) {
  if (placed.length === problem.tasks) return makespan(problem, placed);
  return Math.min(...indices(problem.machines).map((on) => bruteForce(problem, [...placed, on])));
}

function matrix(tasks, machines, timeOf) {
  const load = indices(tasks).flatMap((task) => indices(machines).map((on) => timeOf(task, on)));
  return { tasks, machines, load };
}

function unrelated(tasks, machines) {
  const random = new Random(3);
  const sizes = indices(tasks).map(() => random.between(1, 100));
  return matrix(tasks, machines, (task) => sizes[task] * random.between(1, 100));
}

const times = [
  fc.constantFrom(0, 1, 2, 3, Infinity),
  fc.integer({ min: 1, max: 9999 }).map((time) => time / 7),
  fc.constantFrom(1e-6, 0.5, 1, 1e3, 1e9),
];
const tinyProblems = fc
  .tuple(fc.integer({ min: 1, max: 4 }), fc.constantFrom(...times))
  .chain(([machines, time]) => {
    const row = fc.array(time, { minLength: machines, maxLength: machines });
    const runnable = row.filter((cells) => cells.some(Number.isFinite));
    return fc.array(runnable, { minLength: 1, maxLength: 6 });
  })
  .map((rows) => ({ tasks: rows.length, machines: rows[0].length, load: rows.flat() }));
const forTinyProblems = (check) =>
  fc.assert(fc.property(tinyProblems, check), { seed: 1, numRuns: 300 });

describe('the relaxation', () => {
  it('shares divisible work in proportion to speed', () => {
    const related = matrix(40, 3, (_, machine) => 1.3 / 2 ** machine);
    expect(relax(related, never).lowerBound).toBeCloseTo((40 * 1.3) / 7, 7);
  });

  it('finds shares that finish at its bound, which proves both the best', () => {
    const problem = unrelated(200, 12);
    const { shares, value } = relax(problem, never);
    const total = (count, term) => indices(count).reduce((sum, index) => sum + term(index), 0);
    for (const task of indices(200))
      expect(total(12, (on) => shares[task * 12 + on])).toBeCloseTo(1, 5);
    for (const on of indices(12)) {
      const finish = total(200, (task) => shares[task * 12 + on] * problem.load[task * 12 + on]);
      expect(finish / value).toBeCloseTo(1, 5);
    }
  });

  it('counts a long task, and rounds up whole times', () => {
    expect(relax({ tasks: 2, machines: 2, load: [9.5, 10, 1, 1] }, never).lowerBound).toBe(9.5);
    expect(relax({ tasks: 3, machines: 2, load: [1, 1, 1, 1, 1, 1] }, never).lowerBound).toBe(2);
  });
});

describe('the optimiser', () => {
  it('agrees with brute force, and stays above its bound', () => {
    forTinyProblems((problem) => {
      const { length, lowerBound, optimal } = solve(problem, 0);
      const shortest = bruteForce(problem);
      expect(optimal).toBe(true);
      expect(length).toBeLessThanOrEqual(shortest * (1 + 2e-9));
      expect(lowerBound).toBeLessThanOrEqual(shortest * (1 + 1e-12));
    });
  });

  it('keeps a true and finite record while it searches degenerate problems', () => {
    forTinyProblems((problem) => {
      const relaxation = relax(problem, never);
      const start = firstAssignment(problem, relaxation);
      const search = new EjectionSearch(problem, relaxation, start, new Random(1));
      indices(50).forEach(() => search.step());
      expect(search.shortest).toBe(makespan(problem, search.best));
      expect(search.shortest).toBeLessThanOrEqual(makespan(problem, start));
      expect(search.shortest).toBeLessThan(Infinity);
    });
  });

  it('comes near the bound, and repeats itself', () => {
    const problem = unrelated(256, 8);
    const result = solve(problem, 3000);
    expect(result.length / result.lowerBound).toBeLessThan(1.01);
    expect(solve(problem, 3000).machineOf).toEqual(result.machineOf);
  });

  it('stops by itself when it meets the bound', () => {
    const identical = matrix(200, 10, (task) => 50 + ((task * task) % 97));
    const { length, lowerBound, optimal } = solve(identical, Infinity);
    expect({ length, optimal }).toEqual({ length: lowerBound, optimal: true });
  });

  it('gives a whole assignment and a sound bound whenever time runs out', () => {
    const problem = unrelated(100, 5);
    const { lowerBound } = relax(problem, never);
    for (let asksLeft of [0, 10, 65, 80, 400]) {
      const result = solve(problem, Infinity, () => asksLeft-- <= 0);
      expect(result.lowerBound).toBeLessThanOrEqual(lowerBound);
      expect(result.length).toBeGreaterThan(lowerBound);
      expect(result.length).toBeLessThan(2 * lowerBound);
    }
  });
});
