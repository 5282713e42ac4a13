/** What the searches share: where they start, and how much work a batch is worth. */
import type { Random } from '../random.ts';
import { maxMin, minimumCompletionTime, minMin } from './greedy.ts';
import { eligibleMachines, indices, type Problem } from './problem.ts';

export interface SearchContext {
  readonly random: Random;
  /** Asked between rounds. Once it is true, the search answers with its best so far. */
  readonly timeIsUp: () => boolean;
}

export type Start = 'heuristic' | 'random';

/** A batch of this many tasks gets all the rounds that were asked for. */
export const LARGE_BATCH = 250;

/** Most batches of a real log are tiny, so a smaller one gets rounds in proportion to its size. */
export function roundsFor({ tasks }: Problem, most: number): number {
  return Math.ceil(most * Math.min(1, tasks / LARGE_BATCH));
}

export function populationFor({ tasks, machines }: Problem, most: number): number {
  return Math.min(most, tasks * machines);
}

/** With one task or one machine, the greedy answer is the best there is. */
export function needsNoSearch({ tasks, machines }: Problem): boolean {
  return tasks <= 1 || machines === 1;
}

export function heuristicSchedules(problem: Problem): (readonly number[])[] {
  return [minMin, maxMin, minimumCompletionTime].map((method) => method(problem).machineOf);
}

/**
 * The first population. A heuristic one has the greedy schedules, cheapest first, and then copies of the
 * cheapest with a few tasks moved. Random schedules would be too much worse to contribute.
 */
export function firstSchedules(
  problem: Problem,
  count: number,
  start: Start,
  cost: (machineOf: readonly number[]) => number,
  random: Random,
): number[][] {
  const eligible = eligibleMachines(problem);
  if (start === 'random')
    return indices(count).map(() => eligible.map((machines) => random.pick(machines)));

  const seeds = heuristicSchedules(problem).sort((a, b) => cost(a) - cost(b));
  return indices(count).map((member) => {
    if (member < seeds.length) return [...seeds[member]!];
    const variant = [...seeds[0]!];
    for (let moves = Math.ceil(problem.tasks / count); moves > 0; moves--) {
      const task = random.below(problem.tasks);
      variant[task] = random.pick(eligible[task]!);
    }
    return variant;
  });
}
