import type { Random } from '../random.ts';
import { reducedCosts } from './pricing.ts';
import { finishTimes, indices, makespan, type Problem } from './problem.ts';
import type { Relaxation } from './relaxation.ts';

/** How many machines are considered for a task, and how many of a machine's tasks in one step. */
const CHOICES = 6;
const SAMPLE = 48;
/** The target is below the best makespan by this share of its distance from the bound. */
const TARGET_SHARE = 0.03;
/** A machine's penalty, as a multiple of its price. When one rises to `most`, all are scaled down by `easing`. */
const PENALTY = { least: 0.01, most: 10, rise: 1.2, easing: 0.05 };
/** The most steps for which a task may not return to a machine. */
const TENURE = 10;

/**
 * Tabu search for an assignment in which every machine meets a target just below the best makespan so far. It
 * minimises the tasks' reduced costs plus an adaptive penalty on each machine's lateness.
 */
export class EjectionSearch {
  best: readonly number[];
  shortest: number;
  private readonly machineOf: number[];
  private readonly tasksOn: number[][];
  private finish: Float64Array;
  private readonly time: Float64Array;
  private readonly cost: Float64Array;
  /** For each task, its cheapest machines, cheapest first. Found when first needed. */
  private readonly choices: (readonly number[] | undefined)[];
  /** The step before which a task may not return to a machine. */
  private readonly tabuUntil: Float64Array;
  /** By machine, the penalty for each unit of time past the target. */
  private readonly penalty: Float64Array;
  private readonly price: Float64Array;
  private target = 0;
  private steps = 0;

  constructor(
    private readonly problem: Problem,
    private readonly relaxation: Relaxation,
    start: readonly number[],
    private readonly random: Random,
  ) {
    this.best = start;
    this.shortest = makespan(problem, start);
    this.machineOf = [...start];
    this.tasksOn = indices(problem.machines).map(() => []);
    start.forEach((machine, task) => this.tasksOn[machine]!.push(task));
    this.finish = finishTimes(problem, start);
    this.time = Float64Array.from(problem.load);
    this.cost = reducedCosts(problem, relaxation);
    this.choices = start.map(() => undefined);
    this.tabuUntil = new Float64Array(problem.load.length);
    // A machine that the relaxation leaves idle has no price, but its lateness must still count.
    this.price = relaxation.prices.map((price) => Math.max(price, 0.01 / problem.machines));
    this.penalty = this.price.slice();
    this.lowerTarget();
  }

  step(): void {
    this.steps++;
    const late: number[] = [];
    let latest = 0;
    for (let machine = 0; machine < this.finish.length; machine++) {
      if (this.finish[machine]! > this.target) late.push(machine);
      latest = Math.max(latest, this.finish[machine]!);
    }
    if (latest < this.shortest) this.record();
    if (late.length === 0) return;
    const machine = this.random.pick(late);
    const improved = this.relieve(machine) < 0;
    if (!improved) this.raisePenalty(machine);
  }

  private raisePenalty(machine: number): void {
    const { penalty, price } = this;
    penalty[machine]! *= PENALTY.rise;
    if (penalty[machine]! < PENALTY.most * price[machine]!) return;
    penalty.set(
      penalty.map((value, other) =>
        Math.max(PENALTY.easing * value, PENALTY.least * price[other]!),
      ),
    );
  }

  private record(): void {
    // Running sums drift, so a record is confirmed from scratch.
    this.finish = finishTimes(this.problem, this.machineOf);
    const latest = this.finish.reduce((a, b) => Math.max(a, b));
    if (latest >= this.shortest) return;
    [this.best, this.shortest] = [[...this.machineOf], latest];
    this.lowerTarget();
  }

  private lowerTarget(): void {
    this.target = this.shortest - TARGET_SHARE * (this.shortest - this.relaxation.lowerBound);
  }

  /**
   * Moves a task off `from`, and perhaps ejects one from where it lands, to `from` or a third machine.
   * Makes the best such chain even if it is for the worse, and returns the change in cost.
   */
  private relieve(from: number): number {
    const { time, cost, finish, penalty, target, tabuUntil, steps } = this;
    const { machines } = this.problem;
    const penaltyFor = (machine: number, added: number) =>
      penalty[machine]! *
      (Math.max(0, finish[machine]! + added - target) - Math.max(0, finish[machine]! - target));
    let least = Infinity;
    let chain: number[] = [];
    for (const task of this.sample(from)) {
      const row = task * machines;
      const freed = time[row + from]!;
      const relief = penaltyFor(from, -freed);
      for (const to of this.choicesOf(task)) {
        if (to === from || tabuUntil[row + to]! > steps) continue;
        const moved = relief + cost[row + to]! - cost[row + from]!;
        if (moved >= least) break;
        const added = time[row + to]!;
        const alone = moved + penaltyFor(to, added);
        if (alone < least) [least, chain] = [alone, [task, to]];
        for (const ejected of this.sample(to)) {
          const ejectedRow = ejected * machines;
          const lifted =
            moved + penaltyFor(to, added - time[ejectedRow + to]!) - cost[ejectedRow + to]!;
          if (lifted >= least) continue;
          for (const last of this.choicesOf(ejected)) {
            const pair = ejectedRow + last;
            if (lifted + cost[pair]! >= least) break;
            if (last === to || tabuUntil[pair]! > steps) continue;
            const landing =
              last === from
                ? penaltyFor(from, time[pair]! - freed) - relief
                : penaltyFor(last, time[pair]!);
            const change = lifted + cost[pair]! + landing;
            if (change < least) [least, chain] = [change, [task, to, ejected, last]];
          }
        }
      }
    }
    for (let i = 0; i < chain.length; i += 2) this.move(chain[i]!, chain[i + 1]!);
    return least;
  }

  private move(task: number, to: number): void {
    const [from, row] = [this.machineOf[task]!, task * this.problem.machines];
    const neighbours = this.tasksOn[from]!;
    neighbours.splice(neighbours.indexOf(task), 1);
    this.tasksOn[to]!.push(task);
    this.machineOf[task] = to;
    this.finish[from]! -= this.time[row + from]!;
    this.finish[to]! += this.time[row + to]!;
    this.tabuUntil[row + from] = this.steps + 2 + this.random.below(TENURE - 1);
  }

  private sample(machine: number): readonly number[] {
    const tasks = this.tasksOn[machine]!;
    if (tasks.length <= SAMPLE) return tasks;
    const first = this.random.below(tasks.length - SAMPLE + 1);
    return tasks.slice(first, first + SAMPLE);
  }

  private choicesOf(task: number): readonly number[] {
    return (this.choices[task] ??= this.cheapestMachines(task));
  }

  private cheapestMachines(task: number): number[] {
    const { machines } = this.problem;
    const row = task * machines;
    // Among alike machines, noise gives each task different choices.
    const noise = 1e-4 * this.relaxation.worth[task]!;
    const rank = indices(machines).map(
      (machine) => this.cost[row + machine]! + noise * this.random.next(),
    );
    return indices(machines)
      .filter((machine) => this.time[row + machine]! < this.shortest)
      .sort((a, b) => rank[a]! - rank[b]!)
      .slice(0, CHOICES);
  }
}
