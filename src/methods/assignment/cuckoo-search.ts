import { leastBy } from '../least.ts';
import type { Random } from '../random.ts';
import { minimumCompletionTime } from './greedy.ts';
import { outcomeOf } from './outcome.ts';
import { eligibleMachines, indices, loadOf, type Problem, type Solution } from './problem.ts';
import { Progress } from './progress.ts';
import {
  firstSchedules,
  needsNoSearch,
  populationFor,
  roundsFor,
  type SearchContext,
  type Start,
} from './search.ts';

interface CuckooOptions {
  readonly nests: number;
  readonly generations: number;
  /** The chance that a coordinate stays as it is when its nest is discovered: the authors' `pa`. */
  readonly keep: number;
  /** The scale of a Lévy flight. */
  readonly step: number;
  readonly start: Start;
}

interface Nest {
  /** A real number a task. Its whole part counts along the task's machines, quickest first. */
  readonly position: readonly number[];
  readonly machineOf: readonly number[];
  readonly makespan: number;
  readonly flowtime: number;
}

const LEVY_INDEX = 1.5;
/** Mantegna's deviation for that index. */
const LEVY_SIGMA = 0.6965745;

/** Mantegna's draw from a Lévy distribution: mostly short, and now and then very long. */
export function levyStep(random: Random): number {
  return (LEVY_SIGMA * random.normal()) / Math.abs(random.normal()) ** (1 / LEVY_INDEX);
}

/** After Yang and Deb, "Cuckoo Search via Lévy Flights". It lowers the makespan; flowtime breaks ties. */
export function cuckooSearch(
  problem: Problem,
  options: CuckooOptions,
  { random, timeIsUp }: SearchContext,
): Solution {
  if (needsNoSearch(problem)) return minimumCompletionTime(problem);
  const order = indices(problem.tasks);
  // In this order a short step leads to a machine that suits the task about as well.
  const choices = eligibleMachines(problem).map((machines, task) =>
    machines.sort((a, b) => loadOf(problem, task, a) - loadOf(problem, task, b)),
  );
  const nestAt = (wanted: readonly number[]): Nest => {
    const position = wanted.map((at, task) => Math.min(Math.max(at, 0), choices[task]!.length));
    const machineOf = position.map(
      (at, task) => choices[task]![Math.min(Math.floor(at), choices[task]!.length - 1)]!,
    );
    const { makespan, flowtime } = outcomeOf(problem, machineOf, order);
    return { position, machineOf, makespan, flowtime };
  };
  const bestOf = (nests: readonly Nest[]) =>
    leastBy(nests, (nest) => [nest.makespan, nest.flowtime])!;

  let nests = firstSchedules(
    problem,
    populationFor(problem, options.nests),
    options.start,
    (machineOf) => outcomeOf(problem, machineOf, order).makespan,
    random,
  ).map((first) => nestAt(first.map((machine, task) => choices[task]!.indexOf(machine) + 0.5)));

  let best = bestOf(nests);
  const progress = new Progress(best.makespan);
  for (let left = roundsFor(problem, options.generations); left > 0 && !timeIsUp(); left--) {
    nests = nests.map((nest) => bestOf([nestAt(flight(nest, best, options.step, random)), nest]));
    const [towards, away] = [random.shuffled(nests), random.shuffled(nests)];
    const stride = random.next();
    nests = nests.map((nest, index) => {
      const rebuilt = nest.position.map((at, task) => {
        const gap = towards[index]!.position[task]! - away[index]!.position[task]!;
        return gap === 0 || random.next() < options.keep ? at : at + stride * gap;
      });
      return bestOf([nestAt(rebuilt), nest]);
    });
    best = bestOf(nests);
    progress.onRound(best.makespan);
  }
  return { machineOf: best.machineOf, order, curves: [progress.curve('makespan')] };
}

/** Each step is in proportion to the distance from the best nest. */
function flight(from: Nest, best: Nest, step: number, random: Random): number[] {
  return from.position.map((at, task) => {
    const distance = at - best.position[task]!;
    return distance === 0 ? at : at + step * levyStep(random) * distance * random.normal();
  });
}
