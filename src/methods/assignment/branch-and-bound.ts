import { loadOf, makespan, type Problem } from './problem.ts';
import type { Relaxation } from './relaxation.ts';
import { largestFirst } from './rounding.ts';

/** Enough to settle a small batch in moments. A larger one is better left to local search. */
const MOST_PAIRS_TRIED = 3e6;
const MOST_TASKS = 64;

/** Tries every assignment that the prices do not rule out. `optimal` says whether it got through them. */
export function branchAndBound(
  problem: Problem,
  relaxation: Relaxation,
  start: readonly number[],
  timeIsUp: () => boolean,
): { machineOf: readonly number[]; optimal: boolean } {
  if (problem.tasks > MOST_TASKS) return { machineOf: start, optimal: false };
  const { prices, worth } = relaxation;
  const order = largestFirst(relaxation);
  const finish = new Float64Array(problem.machines);
  const trial = [...start];
  let [best, shortest] = [start, makespan(problem, start)];
  let tried = 0;

  /** False if it had to give up. */
  function place(depth: number, latest: number, pricedBound: number): boolean {
    if (Math.max(latest, pricedBound) >= shortest) return true;
    const task = order[depth];
    if (task === undefined) {
      [best, shortest] = [[...trial], latest];
      return true;
    }
    for (let machine = 0; machine < problem.machines; machine++) {
      if (++tried > MOST_PAIRS_TRIED || (tried % 4096 === 0 && timeIsUp())) return false;
      const before = finish[machine]!;
      const time = loadOf(problem, task, machine);
      const reducedCost = prices[machine]! * time - worth[task]!;
      trial[task] = machine;
      finish[machine] = before + time;
      if (!place(depth + 1, Math.max(latest, before + time), pricedBound + reducedCost))
        return false;
      finish[machine] = before;
    }
    return true;
  }

  const optimal = place(0, 0, relaxation.value);
  return { machineOf: best, optimal };
}
