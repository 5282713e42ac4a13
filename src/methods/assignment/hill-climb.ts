import { minimumCompletionTime } from './greedy.ts';
import {
  delayOf,
  eligibleMachines,
  indices,
  loadOf,
  makespan,
  type Problem,
  type Solution,
} from './problem.ts';
import { Progress } from './progress.ts';
import {
  firstSchedules,
  needsNoSearch,
  roundsFor,
  type SearchContext,
  type Start,
} from './search.ts';

interface HillClimbOptions {
  /** A sweep tries a move and a swap for each task. */
  readonly sweeps: number;
  readonly start: Start;
}

/**
 * Lowers the makespan by moving one task or swapping two. A change is kept if the later of its two
 * machines finishes no later for it. The makespan alone would let all but the latest machine drift.
 */
export function hillClimb(
  problem: Problem,
  { sweeps, start }: HillClimbOptions,
  { random, timeIsUp }: SearchContext,
): Solution {
  if (needsNoSearch(problem)) return minimumCompletionTime(problem);
  const eligible = eligibleMachines(problem);
  const [first] = firstSchedules(problem, 1, start, (each) => makespan(problem, each), random);
  const climber = new Climber(problem, first!);
  const progress = new Progress(climber.makespan());
  for (let left = roundsFor(problem, sweeps); left > 0 && !timeIsUp(); left--) {
    for (let task = 0; task < problem.tasks; task++) {
      climber.tryToMove(task, random.pick(eligible[task]!));
      const other = random.below(problem.tasks);
      climber.tryToMove(task, climber.machineOf[other]!, other);
    }
    progress.onRound(climber.makespan());
  }
  return {
    machineOf: climber.machineOf,
    order: indices(problem.tasks),
    curves: [progress.curve('makespan')],
  };
}

/** A schedule that can judge a change from the two machines that it touches. */
class Climber {
  private readonly tasksOn: Set<number>[];
  private readonly loads: Float64Array;
  private readonly delays: Float64Array;

  constructor(
    private readonly problem: Problem,
    readonly machineOf: number[],
  ) {
    this.tasksOn = indices(problem.machines).map(() => new Set());
    this.loads = new Float64Array(problem.machines);
    this.delays = new Float64Array(problem.machines);
    machineOf.forEach((machine, task) => this.exchange(machine, undefined, task));
  }

  /** @param inReturn a task of the machine `to` that goes the other way. */
  tryToMove(task: number, to: number, inReturn?: number): void {
    const from = this.machineOf[task]!;
    if (from === to) return;
    const later = Math.max(this.finish(from), this.finish(to));
    if (this.finishAfter(to, inReturn, task) > later) return;
    if (this.finishAfter(from, task, inReturn) > later) return;
    this.exchange(to, inReturn, task);
    this.exchange(from, task, inReturn);
  }

  makespan(): number {
    return this.loads.reduce((latest, _, machine) => Math.max(latest, this.finish(machine)), 0);
  }

  private finish(machine: number): number {
    return this.loads[machine]! + this.delays[machine]!;
  }

  private finishAfter(machine: number, leaving?: number, joining?: number): number {
    return this.loadAfter(machine, leaving, joining) + this.delayAfter(machine, leaving, joining);
  }

  private exchange(machine: number, leaving?: number, joining?: number): void {
    this.loads[machine] = this.loadAfter(machine, leaving, joining);
    this.delays[machine] = this.delayAfter(machine, leaving, joining);
    if (leaving !== undefined) this.tasksOn[machine]!.delete(leaving);
    if (joining === undefined) return;
    this.tasksOn[machine]!.add(joining);
    this.machineOf[joining] = machine;
  }

  private loadAfter(machine: number, leaving?: number, joining?: number): number {
    const lost = leaving === undefined ? 0 : loadOf(this.problem, leaving, machine);
    const gained = joining === undefined ? 0 : loadOf(this.problem, joining, machine);
    return this.loads[machine]! - lost + gained;
  }

  private delayAfter(machine: number, leaving?: number, joining?: number): number {
    const present = this.delays[machine]!;
    let largest = joining === undefined ? 0 : delayOf(this.problem, joining, machine);
    if (leaving === undefined || delayOf(this.problem, leaving, machine) < present)
      return Math.max(largest, present);
    for (const task of this.tasksOn[machine]!) {
      if (largest >= present) break;
      if (task !== leaving) largest = Math.max(largest, delayOf(this.problem, task, machine));
    }
    return largest;
  }
}
