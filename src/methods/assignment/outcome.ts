/** What a schedule comes to once the order within each machine counts. */
import { delayOf, eligibleMachines, indices, loadOf, type Problem } from './problem.ts';

export interface Outcome {
  /** When each machine finishes, as in `finishTimes`. */
  readonly finish: readonly number[];
  readonly makespan: number;
  /** The sum over the tasks of the delay and the load ahead. */
  readonly totalWait: number;
  /** The sum of the tasks' completion times. */
  readonly flowtime: number;
}

export function outcomeOf(
  problem: Problem,
  machineOf: readonly number[],
  order: readonly number[],
): Outcome {
  const finish = new Array<number>(problem.machines).fill(0);
  const delays = finish.slice();
  let totalWait = 0;
  let totalLoad = 0;
  for (const task of order) {
    const machine = machineOf[task]!;
    const load = loadOf(problem, task, machine);
    const delay = delayOf(problem, task, machine);
    totalWait += finish[machine]! + delay;
    totalLoad += load;
    finish[machine]! += load;
    if (delay > delays[machine]!) delays[machine] = delay;
  }
  let makespan = 0;
  for (let machine = 0; machine < problem.machines; machine++)
    makespan = Math.max(makespan, (finish[machine]! += delays[machine]!));
  return { finish, makespan, totalWait, flowtime: totalWait + totalLoad };
}

/** Each task's stated length, or else its mean load. */
export function lengthsOf(problem: Problem): readonly number[] {
  return problem.lengths ?? meanLoads(problem);
}

/** Each task's mean load on the machines where it can run. */
export function meanLoads(problem: Problem): number[] {
  return eligibleMachines(problem).map(
    (machines, task) =>
      machines.reduce((sum, machine) => sum + loadOf(problem, task, machine), 0) / machines.length,
  );
}

export function shortestFirst(problem: Problem): number[] {
  const lengths = lengthsOf(problem);
  return indices(problem.tasks).sort((a, b) => lengths[a]! - lengths[b]!);
}
