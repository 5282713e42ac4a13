import { leastBy } from '../least.ts';
import type { Random } from '../random.ts';
import { Draft, maxMin } from './greedy.ts';
import { outcomeOf, type Outcome } from './outcome.ts';
import { delayOf, eligibleMachines, indices, loadOf, type Problem } from './problem.ts';
import { Progress } from './progress.ts';
import { firstSchedules, populationFor, type SearchContext, type Start } from './search.ts';

export interface GeneticOptions {
  readonly population: number;
  /** A generation is as many children as the population has members. */
  readonly generations: number;
  /** The chance that a child has two parents. */
  readonly crossover: number;
  /** The chance that one task of a child is moved at random. */
  readonly mutation: number;
  /** The makespan's part of the cost, from 0 to 1. The rest is the mean wait. */
  readonly makespanWeight: number;
  readonly start: Start;
}

interface Individual {
  readonly machineOf: readonly number[];
  readonly outcome: Outcome;
  readonly cost: number;
}

/**
 * A steady-state genetic algorithm with one gene a task. Machines run their tasks in the order of their
 * numbers. The last tasks may be `settled` on machines already: they count in the cost, and never move.
 */
export function evolve(
  problem: Problem,
  settled: readonly number[],
  options: GeneticOptions,
  { random, timeIsUp }: SearchContext,
): { readonly machineOf: readonly number[]; readonly progress: Progress } {
  const open = openPart(problem, settled);
  const eligible = eligibleMachines(open);
  const reference = [...maxMin(open).machineOf, ...settled];
  const judge = judgeAgainst(problem, reference, options.makespanWeight);
  const population = firstSchedules(
    open,
    populationFor(open, options.population),
    options.start,
    (genes) => judge([...genes, ...settled]).cost,
    random,
  ).map((genes) => judge([...genes, ...settled]));

  const parent = () => fitter(random.pick(population), random.pick(population)).machineOf;
  const breed = () => {
    const genes = parent().slice();
    if (random.next() < options.crossover) {
      const other = parent();
      for (let task = random.below(open.tasks); task < open.tasks; task++)
        genes[task] = other[task]!;
    }
    if (random.next() < options.mutation) {
      const task = random.below(open.tasks);
      genes[task] = random.pick(eligible[task]!);
    }
    const child = judge(genes);
    const relieved = relieveLatest(open, child, random);
    return relieved ? fitter(child, judge(relieved)) : child;
  };

  const progress = new Progress(population.reduce(fitter).cost);
  for (let left = options.generations; left > 0 && !timeIsUp(); left--) {
    for (let births = population.length; births > 0; births--) {
      const worst = population.reduce((a, b) => (b.cost > a.cost ? b : a));
      population[population.indexOf(worst)] = fitter(worst, breed());
    }
    progress.onRound(population.reduce(fitter).cost);
  }
  return { machineOf: population.reduce(fitter).machineOf, progress };
}

/** Makespan and wait differ greatly in scale, so each counts as a multiple of a reference schedule's. */
export function judgeAgainst(problem: Problem, reference: readonly number[], weight: number) {
  const order = indices(problem.tasks);
  const unit = outcomeOf(problem, reference, order);
  const makespanUnit = unit.makespan || 1;
  const waitUnit = unit.totalWait || makespanUnit;
  return (machineOf: readonly number[]): Individual => {
    const outcome = outcomeOf(problem, machineOf, order);
    const cost =
      (weight * outcome.makespan) / makespanUnit + ((1 - weight) * outcome.totalWait) / waitUnit;
    return { machineOf, outcome, cost };
  };
}

function fitter(a: Individual, b: Individual): Individual {
  return b.cost < a.cost ? b : a;
}

/** The tasks that are free to move, with the load of the settled ones as a further delay. */
function openPart(problem: Problem, settled: readonly number[]): Problem {
  const { machines } = problem;
  const tasks = problem.tasks - settled.length;
  const carried = new Draft(problem);
  settled.forEach((machine, index) => carried.place(tasks + index, machine));
  const load = problem.load.slice(0, tasks * machines);
  const delay = load.map((_, at) => (problem.delay?.[at] ?? 0) + carried.placed[at % machines]!);
  return { tasks, machines, load, delay };
}

/** Moves a task from the latest machine that has an open one to where it would finish first. */
function relieveLatest(
  open: Problem,
  { machineOf, outcome: { finish } }: Individual,
  random: Random,
): number[] | undefined {
  // The walk starts anywhere, so that each of that machine's tasks has its turn.
  const offset = random.below(open.tasks);
  let task = offset;
  for (let step = 1; step < open.tasks; step++) {
    const other = (offset + step) % open.tasks;
    if (finish[machineOf[other]!]! > finish[machineOf[task]!]!) task = other;
  }
  const from = machineOf[task]!;
  const to = leastBy(finish.keys(), (machine) => [
    machine === from
      ? finish[from]!
      : Math.max(finish[machine]!, delayOf(open, task, machine)) + loadOf(open, task, machine),
  ])!;
  return to === from ? undefined : machineOf.with(task, to);
}
