import { leastBy } from '../least.ts';
import { Draft } from './greedy.ts';
import { indices, loadOf, makespan, type Problem } from './problem.ts';
import type { Relaxation } from './relaxation.ts';

/** A share below this part of an even split is only the solver keeping off the boundary. */
const NEGLIGIBLE = 0.1;
/** How much the logarithm of a machine's price rises while it fills to the bound. */
const STEEPNESS = 5;

export function largestFirst({ worth }: Relaxation): number[] {
  return indices(worth.length).sort((a, b) => worth[b]! - worth[a]!);
}

/** The rounded shares, or a greedy assignment if that is better, as it is when tasks or time are short. */
export function firstAssignment(problem: Problem, relaxation: Relaxation): readonly number[] {
  const order = largestFirst(relaxation);
  const draft = new Draft(problem);
  for (const task of order) draft.place(task, draft.quickestMachine(task));
  const candidates = [draft.solution.machineOf, byRisingPrices(problem, relaxation, order)];
  if (relaxation.shares) candidates.push(round(problem, relaxation.shares, order));
  return leastBy(candidates, (machineOf) => [makespan(problem, machineOf)])!;
}

/** Puts each task where it is cheapest, at prices that rise exponentially as machines fill. */
function byRisingPrices(
  { tasks, machines, load }: Problem,
  { prices, lowerBound }: Relaxation,
  order: readonly number[],
): number[] {
  const rate = lowerBound > 0 ? STEEPNESS / lowerBound : 0;
  const price = prices.slice();
  const machineOf = new Array<number>(tasks).fill(0);
  for (const task of order) {
    const first = task * machines;
    let cheapest = 0;
    let least = Infinity;
    for (let machine = 0; machine < machines; machine++) {
      const time = load[first + machine]!;
      // Capped, so that overflow cannot make a machine that can run the task look like one that cannot.
      const cost = Math.min(price[machine]! * time * (1 + rate * time), Number.MAX_VALUE);
      if (time === Infinity || cost >= least) continue;
      cheapest = machine;
      least = cost;
    }
    machineOf[task] = cheapest;
    const rise = Math.exp(Math.min(rate * load[first + cheapest]!, STEEPNESS));
    price[cheapest] = Math.min(price[cheapest]! * rise, Number.MAX_VALUE);
  }
  return machineOf;
}

/** Gathers each task in turn onto the one of its machines that would then finish first. */
function round(problem: Problem, shares: Float64Array, order: readonly number[]): number[] {
  const { machines, load } = problem;
  const finish = new Float64Array(machines);
  const addParts = (task: number, sign: number) => {
    for (let machine = 0, pair = task * machines; machine < machines; machine++, pair++)
      if (shares[pair]! > 0) finish[machine]! += sign * shares[pair]! * load[pair]!;
  };
  for (const task of order) addParts(task, 1);

  const machineOf = new Array<number>(problem.tasks).fill(0);
  for (const task of order) {
    addParts(task, -1);
    let earliest = Infinity;
    for (let machine = 0; machine < machines; machine++) {
      const completion = finish[machine]! + loadOf(problem, task, machine);
      if (shares[task * machines + machine]! < NEGLIGIBLE / machines || completion >= earliest)
        continue;
      machineOf[task] = machine;
      earliest = completion;
    }
    finish[machineOf[task]!] = earliest;
  }
  return machineOf;
}
