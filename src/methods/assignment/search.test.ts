import { describe, expect, test } from 'vitest';
import { Random } from '../random.ts';
import { balancedAntColony } from './baco.ts';
import { cuckooSearch, levyStep } from './cuckoo-search.ts';
import { classesOf, classifyAndEvolve } from './fcm-ga.ts';
import { evolve, judgeAgainst } from './genetic.ts';
import { maxMin } from './greedy.ts';
import { hillClimb } from './hill-climb.ts';
import { outcomeOf } from './outcome.ts';
import { finishTimes, indices, makespan } from './problem.ts';
import { particleSwarm, swarmCost } from './pso.ts';
import { heuristicSchedules, roundsFor } from './search.ts';

/** Unequal tasks and machines, with delays. A fifth of the pairs cannot run. */
function problemOf(seed, tasks = 50, machines = 6) {
  const random = new Random(seed);
  const load = indices(tasks).flatMap(() => {
    const [length, sure] = [random.between(1, 100), random.below(machines)];
    return indices(machines).map((machine) =>
      machine !== sure && random.next() < 0.2 ? Infinity : length * random.between(1, 4),
    );
  });
  return { tasks, machines, load, delay: load.map((_, at) => (at % machines) * random.below(40)) };
}

const contextOf = (timeIsUp = () => false) => ({ random: new Random(1), timeIsUp });
const GENETIC = {
  population: 20,
  generations: 60,
  crossover: 0.9,
  mutation: 0.9,
  makespanWeight: 0.5,
};
const byMakespan = (problem) => (machineOf) => makespan(problem, machineOf);
const byFitness = (problem) => {
  const judge = judgeAgainst(problem, maxMin(problem).machineOf, 0.5);
  return (machineOf) => judge(machineOf).cost;
};
const oneClass = (problem, options, context) => ({
  machineOf: evolve(problem, [], options, context).machineOf,
  order: indices(problem.tasks),
});

const SEARCHES = [
  ['hill climbing', hillClimb, { sweeps: 500 }, byMakespan],
  ['cuckoo search', cuckooSearch, { nests: 25, generations: 400, keep: 0.9, step: 1 }, byMakespan],
  [
    'the swarm',
    particleSwarm,
    { particles: 25, iterations: 300, makespanWeight: 0.7 },
    (problem) => swarmCost(problem, 0.7),
  ],
  ['the genetic algorithm', oneClass, GENETIC, byFitness],
];

describe.each([...SEARCHES, ['fcm-ga', classifyAndEvolve, GENETIC, byMakespan]])(
  '%s',
  (_, search, options, costOf) => {
    test.each([1, 2, 3])('improves clearly on random starts, with problem %i', (seed) => {
      const problem = problemOf(seed);
      const costAfter = (context) =>
        costOf(problem)(search(problem, { ...options, start: 'random' }, context).machineOf);
      expect(costAfter(contextOf())).toBeLessThan(0.85 * costAfter(contextOf(() => true)));
    });

    test.each([
      [1, 4],
      [2, 2],
      [5, 1],
      [20, 5],
    ])('places each of %i tasks where it can run, on %i machines', (tasks, machines) => {
      const problem = problemOf(4, tasks, machines);
      const { machineOf, order } = search(problem, { ...options, start: 'random' }, contextOf());
      expect(makespan(problem, machineOf)).toBeLessThan(Infinity);
      expect(order.toSorted((a, b) => a - b)).toEqual(indices(tasks));
    });

    test('answers when time is up, however many rounds are left', () => {
      const problem = problemOf(5);
      const endless = { sweeps: 1e12, generations: 1e12, iterations: 1e12, start: 'heuristic' };
      let asked = 0;
      const context = contextOf(() => ++asked > 3);
      const { machineOf } = search(problem, { ...options, ...endless }, context);
      expect(makespan(problem, machineOf)).toBeLessThan(Infinity);
    });
  },
);

test.each(SEARCHES)('%s never loses to its seeds, and can beat them', (_, search, options, of) => {
  const ratios = indices(8).map((seed) => {
    const problem = problemOf(seed, 5 + 5 * seed);
    const { machineOf } = search(problem, { ...options, start: 'heuristic' }, contextOf());
    return of(problem)(machineOf) / Math.min(...heuristicSchedules(problem).map(of(problem)));
  });
  expect(Math.max(...ratios)).toBeLessThanOrEqual(1 + 1e-12);
  expect(Math.min(...ratios)).toBeLessThan(0.98);
});

test('the genetic algorithm works around settled tasks, and leaves them be', () => {
  const problem = { tasks: 3, machines: 2, load: [1, 1, 1, 1, 50, 50] };
  const options = { ...GENETIC, makespanWeight: 1, start: 'random' };
  expect(evolve(problem, [0], options, contextOf()).machineOf).toEqual([1, 1, 0]);
});

test('an outcome counts the load ahead and the delay', () => {
  const problem = { tasks: 3, machines: 2, load: [1, 9, 2, 9, 9, 4], delay: [5, 0, 3, 0, 0, 1] };
  expect(outcomeOf(problem, [0, 0, 1], [1, 0, 2])).toEqual({
    finish: [...finishTimes(problem, [0, 0, 1])],
    makespan: 8,
    totalWait: 3 + 7 + 1,
    flowtime: 5 + 8 + 5,
  });
});

test('classes go by length, even with fewer than three lengths', () => {
  expect(classesOf([900, 1, 100, 2, 110])).toEqual(['heavy', 'light', 'medium', 'light', 'medium']);
  expect(classesOf([7, 7])).toEqual(['light', 'light']);
});

test('Lévy steps are mostly short, with a tail that no normal draw has', () => {
  const random = new Random(1);
  const steps = indices(5000).map(() => Math.abs(levyStep(random)));
  expect(steps.filter((step) => step < 1).length).toBeGreaterThan(3000);
  expect(steps.filter((step) => step > 10).length).toBeGreaterThan(25);
});

test('a small batch gets fewer rounds', () => {
  expect([2, 125, 1000].map((tasks) => roundsFor({ tasks }, 500))).toEqual([4, 250, 500]);
});

describe('baco', () => {
  const problem = { tasks: 3, machines: 2, load: [1, 2.5, 1, 2.5, 1, 2.5] };
  const placed = (given, halfBusy) => balancedAntColony(given, { halfBusy }).machineOf;

  test('leaves the fast machine once its pheromone has faded enough', () => {
    expect(placed(problem, 1)).toEqual([0, 0, 0]);
    expect(placed(problem, 0.5)).toEqual([0, 0, 1]);
  });

  test('minds a backlog, and a machine that cannot run the task', () => {
    const load = problem.load.with(5, Infinity);
    expect(placed({ ...problem, load, delay: [99, 0, 99, 0, 99, 0] }, 1)).toEqual([1, 1, 0]);
  });
});
