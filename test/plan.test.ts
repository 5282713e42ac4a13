import { describe, expect, it } from 'vitest';
import { readMatrix } from '../src/formats/matrix.ts';
import { maxMin, minMin } from '../src/methods/assignment/greedy.ts';
import { makespan } from '../src/methods/assignment/problem.ts';
import { relax } from '../src/methods/assignment/relaxation.ts';
import { expectRefusal, user } from './support/cli.ts';
import { dataPath, describeWithData, readCsv } from './support/reference-data.ts';

function userWithMatrix() {
  const me = user();
  me.write('times.txt', '2 4\n3 5\n6 20\n');
  return me;
}

describe('plan', () => {
  it('finds the best plan for a small batch', async () => {
    expect(await userWithMatrix().json('plan', 'times.txt', '--steps', '10')).toMatchObject({
      makespan: 8,
      lowerBound: 7,
      optimal: true,
      assignment: [0, 1, 0],
    });
  });

  it("prints the bound beside a named policy's plan", async () => {
    const text = await userWithMatrix().ok('plan', 'times.txt', '--policy', 'max-min');
    expect(text).toMatch(/Policy +max-min\n.*\nMakespan +8\nLower bound +7\n/);
  });

  it('gives no percentage of a bound of 0', async () => {
    const me = user();
    me.write('free.txt', '0 5\n0 5\n');
    expect(await me.ok('plan', 'free.txt', '--policy', 'round-robin')).toMatch(/the bound +5\n/);
  });

  it.each([
    [['--policy', './mine.js'], './mine.js cannot plan a batch; use one of: auto, '],
    [['--policy', 'min-min', '--set', 'batch=1'], '--set batch has no effect'],
    [['--policy', 'fcfs'], 'fcfs cannot plan a batch; use one of: auto, '],
    [['--policy', 'mct', '--steps', '5'], '--steps is for the default planner'],
    [['--set', 'a=1'], 'nothing to --set'],
  ])('refuses %j', async (flags, message) => {
    expectRefusal(await userWithMatrix().run('plan', 'times.txt', ...flags), message);
  });
});

describeWithData('the matrices of Braun et al.', () => {
  const references = () => readCsv(dataPath('etc', 'results.csv'));

  it('give the reference makespans and bounds', () => {
    expect(references()).toHaveLength(12);
    for (const { instance, min_min, max_min, lp_bound } of references()) {
      const problem = readMatrix(dataPath('etc', instance));
      expect(makespan(problem, minMin(problem).machineOf)).toBeCloseTo(Number(min_min), 2);
      expect(makespan(problem, maxMin(problem).machineOf)).toBeCloseTo(Number(max_min), 2);
      expect(Math.abs(relax(problem, () => false).lowerBound - lp_bound)).toBeLessThan(0.01);
    }
  });

  it('are planned to near the best known', async () => {
    const { instance, best_known } = references()[0];
    const plan = await user().json('plan', dataPath('etc', instance), '--steps', '5000');
    expect(plan.makespan).toBe(makespan(readMatrix(dataPath('etc', instance)), plan.assignment));
    expect(plan.makespan / best_known).toBeLessThan(1.005);
  });
});
