import { leastBy } from '../least.ts';
import type { Random } from '../random.ts';
import { minimumCompletionTime } from './greedy.ts';
import { outcomeOf, shortestFirst } from './outcome.ts';
import { eligibleMachines, type Problem, type Solution } from './problem.ts';
import { Progress } from './progress.ts';
import {
  firstSchedules,
  needsNoSearch,
  populationFor,
  roundsFor,
  type SearchContext,
  type Start,
} from './search.ts';

interface SwarmOptions {
  readonly particles: number;
  readonly iterations: number;
  /** The makespan's part of the cost, from 0 to 1. The rest is the flowtime per machine. */
  readonly makespanWeight: number;
  readonly start: Start;
}

const ATTRACTION = 2;
const MAX_VELOCITY = 40;
const FIRST_INERTIA = 0.9;
const LAST_INERTIA = 0.4;

export function swarmCost(problem: Problem, makespanWeight: number) {
  const order = shortestFirst(problem);
  return (machineOf: readonly number[]): number => {
    const { makespan, flowtime } = outcomeOf(problem, machineOf, order);
    return makespanWeight * makespan + ((1 - makespanWeight) * flowtime) / problem.machines;
  };
}

/** After Izakian et al., "A Discrete Particle Swarm Optimization Approach for Grid Job Scheduling". */
export function particleSwarm(
  problem: Problem,
  options: SwarmOptions,
  { random, timeIsUp }: SearchContext,
): Solution {
  const order = shortestFirst(problem);
  if (needsNoSearch(problem)) return { ...minimumCompletionTime(problem), order };
  const cost = swarmCost(problem, options.makespanWeight);
  const eligible = eligibleMachines(problem);
  const size = populationFor(problem, options.particles);
  const swarm = firstSchedules(problem, size, options.start, cost, random).map(
    (position) => new Particle(position, eligible, problem.machines, cost, random),
  );

  let leader = leastBy(swarm, (particle) => [particle.bestCost])!;
  const progress = new Progress(leader.bestCost);
  const iterations = roundsFor(problem, options.iterations);
  for (let done = 0; done < iterations && !timeIsUp(); done++) {
    const inertia = FIRST_INERTIA + ((LAST_INERTIA - FIRST_INERTIA) * done) / iterations;
    for (const particle of swarm) {
      particle.fly(leader.best, inertia);
      if (particle.bestCost < leader.bestCost) leader = particle;
    }
    progress.onRound(leader.bestCost);
  }
  return { machineOf: leader.best, order, curves: [progress.curve('makespan and flowtime')] };
}

/**
 * One schedule of the swarm. It has a velocity for each task and machine, and puts each task where that is
 * greatest.
 */
class Particle {
  best: readonly number[];
  bestCost: number;
  private readonly velocity: Float64Array;

  constructor(
    private readonly position: number[],
    private readonly eligible: readonly (readonly number[])[],
    private readonly machines: number,
    private readonly cost: (machineOf: readonly number[]) => number,
    private readonly random: Random,
  ) {
    this.best = [...position];
    this.bestCost = cost(position);
    this.velocity = new Float64Array(position.length * machines);
    position.forEach((machine, task) => (this.velocity[task * machines + machine] = 1));
  }

  fly(swarmBest: readonly number[], inertia: number): void {
    const { position, velocity } = this;
    for (let task = 0; task < position.length; task++) {
      const row = task * this.machines;
      const machines = this.eligible[task]!;
      for (const machine of machines) velocity[row + machine]! *= inertia;
      this.attract(row, position[task]!, this.best[task]!);
      this.attract(row, position[task]!, swarmBest[task]!);
      let fastest = position[task]!;
      for (const machine of machines)
        if (velocity[row + machine]! > velocity[row + fastest]!) fastest = machine;
      position[task] = fastest;
    }
    // One task is moved at random, since a swarm whose particles all agree would never move again.
    const task = this.random.below(position.length);
    position[task] = this.random.pick(this.eligible[task]!);

    const cost = this.cost(position);
    if (cost < this.bestCost) [this.best, this.bestCost] = [[...position], cost];
  }

  private attract(row: number, from: number, to: number): void {
    if (from === to) return;
    const { velocity } = this;
    const pull = ATTRACTION * this.random.next();
    velocity[row + to] = Math.min(velocity[row + to]! + pull, MAX_VELOCITY);
    velocity[row + from] = Math.max(velocity[row + from]! - pull, -MAX_VELOCITY);
  }
}
