import { cMeans, nearestCentre } from '../c-means.ts';
import { evolve, type GeneticOptions } from './genetic.ts';
import { minimumCompletionTime } from './greedy.ts';
import { lengthsOf, shortestFirst } from './outcome.ts';
import type { Curve, Problem, Solution } from './problem.ts';
import { needsNoSearch, roundsFor, type SearchContext } from './search.ts';

export const CLASSES = ['light', 'medium', 'heavy'] as const;

export type WeightClass = (typeof CLASSES)[number];

/** The class of each length, by fuzzy c-means. Too few distinct lengths fill the lighter classes. */
export function classesOf(lengths: readonly number[]): WeightClass[] {
  const centres = cMeans(lengths, CLASSES.length);
  return lengths.map((length) => CLASSES[nearestCentre(length, centres)]!);
}

/**
 * After Lorpunmanee et al., "A Static Jobs Scheduling for Independent Jobs in Grid Environment by Using
 * Fuzzy C-Mean and Genetic Algorithms". Each class is placed by a genetic algorithm of its own, around
 * the heavier ones. Machines run their shortest tasks first.
 */
export function classifyAndEvolve(
  problem: Problem,
  options: GeneticOptions,
  context: SearchContext,
): Solution {
  const labels = classesOf(lengthsOf(problem));
  const order = shortestFirst(problem);
  if (needsNoSearch(problem)) return { ...minimumCompletionTime(problem), order, labels };

  const scaled = { ...options, generations: roundsFor(problem, options.generations) };
  let settled: readonly number[] = [];
  const curves: Curve[] = [];
  for (const name of CLASSES.toReversed()) {
    // A class is a range of lengths, so it and the heavier ones are the tail of the order.
    const first = order.findIndex((task) => labels[task] === name);
    if (first < 0) continue;
    const evolved = evolve(only(problem, order.slice(first)), settled, scaled, context);
    settled = evolved.machineOf;
    curves.push(evolved.progress.curve(`${name} jobs`));
  }
  const machineOf = new Array<number>(problem.tasks).fill(0);
  order.forEach((task, place) => (machineOf[task] = settled[place]!));
  return { machineOf, order, labels, curves };
}

/** The problem of these tasks alone, numbered as they are listed. */
function only({ machines, load, delay }: Problem, tasks: readonly number[]): Problem {
  const rows = (table: readonly number[]) =>
    tasks.flatMap((task) => table.slice(task * machines, (task + 1) * machines));
  return { tasks: tasks.length, machines, load: rows(load), delay: delay && rows(delay) };
}
