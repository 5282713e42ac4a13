/** The one-pass heuristics of Braun et al., "A Comparison of Eleven Static Heuristics". Ties go to the lowest index. */
import { delayOf, indices, loadOf, type Problem, type Solution } from './problem.ts';

/** A solution that is built one task at a time. */
export class Draft {
  /** The load placed on each machine so far. */
  readonly placed: Float64Array;
  private readonly machineOf: number[];
  private readonly order: number[] = [];

  constructor(private readonly problem: Problem) {
    this.placed = new Float64Array(problem.machines);
    this.machineOf = new Array<number>(problem.tasks).fill(0);
  }

  get solution(): Solution {
    return { machineOf: this.machineOf, order: this.order };
  }

  /** When the task would finish if it went next on this machine. */
  completion(task: number, machine: number): number {
    return (
      this.placed[machine]! +
      delayOf(this.problem, task, machine) +
      loadOf(this.problem, task, machine)
    );
  }

  quickestMachine(task: number): number {
    let [best, earliest] = [0, Infinity];
    for (let machine = 0; machine < this.problem.machines; machine++) {
      const completion = this.completion(task, machine);
      if (completion < earliest) [best, earliest] = [machine, completion];
    }
    return best;
  }

  place(task: number, machine: number): void {
    this.placed[machine]! += loadOf(this.problem, task, machine);
    this.machineOf[task] = machine;
    this.order.push(task);
  }
}

/** Each task in turn goes where it will finish first. */
export function minimumCompletionTime(problem: Problem): Solution {
  const draft = new Draft(problem);
  for (let task = 0; task < problem.tasks; task++) draft.place(task, draft.quickestMachine(task));
  return draft.solution;
}

/** The task that can finish first goes next. */
export function minMin(problem: Problem): Solution {
  return byBestCost(problem, (draft, task, machine) => draft.completion(task, machine), 'least');
}

/** The task whose earliest finish is latest goes next. */
export function maxMin(problem: Problem): Solution {
  return byBestCost(problem, (draft, task, machine) => draft.completion(task, machine), 'greatest');
}

/**
 * Finds each task's cheapest machine, places the task for which that cost is least or greatest, and
 * repeats. Placing a task may only raise costs on its machine, so only tasks that favoured that
 * machine are looked at again.
 */
export function byBestCost(
  problem: Problem,
  cost: (draft: Draft, task: number, machine: number) => number,
  first: 'least' | 'greatest',
): Solution {
  const draft = new Draft(problem);
  const bestMachine = new Int32Array(problem.tasks);
  const bestCost = new Float64Array(problem.tasks);
  const review = (task: number) => {
    bestCost[task] = Infinity;
    for (let machine = 0; machine < problem.machines; machine++) {
      const candidate = cost(draft, task, machine);
      if (candidate >= bestCost[task]) continue;
      bestMachine[task] = machine;
      bestCost[task] = candidate;
    }
  };
  const sign = first === 'least' ? 1 : -1;
  const left = indices(problem.tasks);
  left.forEach(review);
  while (left.length > 0) {
    const next = left.reduce((a, b) => (sign * bestCost[b]! < sign * bestCost[a]! ? b : a));
    const machine = bestMachine[next]!;
    draft.place(next, machine);
    left.splice(left.indexOf(next), 1);
    for (const task of left) if (bestMachine[task] === machine) review(task);
  }
  return draft.solution;
}
