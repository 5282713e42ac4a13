import { byBestCost, type Draft } from './greedy.ts';
import { meanLoads } from './outcome.ts';
import { delayOf, loadOf, type Problem, type Solution } from './problem.ts';

interface BacoOptions {
  /** The backlog at which a machine counts as half busy, in mean tasks. */
  readonly halfBusy: number;
}

/**
 * After Chang, Chang and Lin, "An Ant Algorithm for Balanced Job Scheduling in Grids". The pheromone of
 * a pair is the inverse of the task's time on the idle part of the machine. The pair with the most is
 * taken, which weakens that machine's pheromone for the rest. Nothing is left to chance.
 */
export function balancedAntColony(problem: Problem, { halfBusy }: BacoOptions): Solution {
  const meanLoad = meanLoads(problem).reduce((sum, load) => sum + load, 0) / problem.tasks;
  const halfBusyAt = halfBusy * meanLoad || 1;
  const inversePheromone = (draft: Draft, task: number, machine: number) => {
    const backlog = draft.placed[machine]! + delayOf(problem, task, machine);
    const idlePart = halfBusyAt / (halfBusyAt + backlog);
    return loadOf(problem, task, machine) / idlePart;
  };
  return byBestCost(problem, inversePheromone, 'least');
}
