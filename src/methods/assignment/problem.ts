/**
 * Independent tasks to share among unequal machines. Both tables are stored task by task: the entry
 * for a pair is at `task * machines + machine`.
 *
 * A machine finishes at the sum of its tasks' loads plus the largest of their delays. For a machine
 * that runs one task at a time, the load is the task's run time and the delay is the machine's backlog.
 * For one that runs many at once, the load is the task's share of it, and the delay makes up the rest
 * of the time at which that task alone would finish.
 */
export type Problem = {
  readonly tasks: number;
  readonly machines: number;
  /** `Infinity` where the task cannot run. Every task can run somewhere. */
  readonly load: readonly number[];
  /** Zero throughout, if absent. */
  readonly delay?: readonly number[];
  /** How long each task runs at speed 1, whatever its share. The tables alone cannot tell. */
  readonly lengths?: readonly number[];
};

export type Solution = {
  readonly machineOf: readonly number[];
  /** Every task once. Each machine runs its own in this order. */
  readonly order: readonly number[];
  /** For each task, a word for what the method took it to be, such as `heavy`. */
  readonly labels?: readonly string[];
  /** How each part of a search went. */
  readonly curves?: readonly Curve[];
};

/** A point is a round, and the best cost by then as a share of the first. */
export type Curve = {
  readonly name: string;
  readonly points: readonly (readonly [round: number, share: number])[];
};

export function loadOf({ load, machines }: Problem, task: number, machine: number): number {
  return load[task * machines + machine]!;
}

export function delayOf({ delay, machines }: Problem, task: number, machine: number): number {
  return delay ? delay[task * machines + machine]! : 0;
}

/** 0, 1, 2 and so on, up to and not including `count`. */
export function indices(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index);
}

/** For each task, the machines where it can run. */
export function eligibleMachines(problem: Problem): number[][] {
  const machines = indices(problem.machines);
  return indices(problem.tasks).map((task) =>
    machines.filter((machine) => loadOf(problem, task, machine) < Infinity),
  );
}

/** When each machine finishes. One that gets no task counts as 0, however busy it already is. */
export function finishTimes(problem: Problem, machineOf: ArrayLike<number>): Float64Array {
  const finish = new Float64Array(problem.machines);
  const delays = new Float64Array(problem.machines);
  for (let task = 0; task < problem.tasks; task++) {
    const machine = machineOf[task]!;
    finish[machine]! += loadOf(problem, task, machine);
    delays[machine] = Math.max(delays[machine]!, delayOf(problem, task, machine));
  }
  return finish.map((load, machine) => load + delays[machine]!);
}

export function makespan(problem: Problem, machineOf: ArrayLike<number>): number {
  return finishTimes(problem, machineOf).reduce((latest, finish) => Math.max(latest, finish), 0);
}
