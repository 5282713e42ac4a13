/**
 * Prices on machines' time. A makespan is at least the price-weighted mean of the machines' loads, and
 * so at least what the tasks cost where each is cheapest. That holds at any prices, however found.
 */
import type { Problem } from './problem.ts';
import { sum } from './vectors.ts';

export interface Pricing {
  /** They sum to 1. */
  readonly prices: Float64Array;
  /** What each task costs where it is cheapest. */
  readonly worth: Float64Array;
  /** The total worth. No assignment finishes sooner. */
  readonly value: number;
  /** Each machine's load, if every task went where it is cheapest. */
  readonly demand: Float64Array;
}

const ROUNDS = 60;
/** The largest change in a price's logarithm in one round. */
const WIDEST_STEP = 0.3;

/** @param weights the prices, at any scale. */
export function priceTasks({ tasks, machines, load }: Problem, weights: Float64Array): Pricing {
  const total = sum(weights);
  const prices = weights.map((weight) => weight / total);
  const worth = new Float64Array(tasks);
  const demand = new Float64Array(machines);
  for (let task = 0; task < tasks; task++) {
    const first = task * machines;
    let cheapest = 0;
    let least = Infinity;
    for (let machine = 0; machine < machines; machine++) {
      const cost = prices[machine]! * load[first + machine]!;
      if (cost >= least) continue;
      cheapest = machine;
      least = cost;
    }
    worth[task] = least;
    demand[cheapest]! += load[first + cheapest]!;
  }
  return { prices, worth, value: sum(worth), demand };
}

/** Approximate prices: that of a machine in demand rises, by steps that halve when they overshoot. */
export function roughPricing(problem: Problem, timeIsUp: () => boolean): Pricing {
  const steps = new Float64Array(problem.machines);
  let latest = priceTasks(problem, speeds(problem));
  let best = latest;
  for (let round = 0; round < ROUNDS && !timeIsUp(); round++) {
    const { prices, demand, value } = latest;
    steps.forEach((last, machine) => {
      const sign = demand[machine]! > value ? 1 : -1;
      const size = sign * last > 0 ? 1.2 * Math.abs(last) : Math.abs(last) / 2 || WIDEST_STEP;
      steps[machine] = sign * Math.min(size, WIDEST_STEP);
    });
    const weights = prices.map((price, machine) => price * Math.exp(steps[machine]!));
    latest = priceTasks(problem, weights);
    if (latest.value > best.value) best = latest;
  }
  return best;
}

/** How quick each machine is on the whole, against each task's quickest. Never 0. */
function speeds(problem: Problem): Float64Array {
  const { machines, load } = problem;
  const speed = new Float64Array(machines).fill(1);
  quickestTimes(problem).forEach((quickest, task) => {
    for (let machine = 0; machine < machines && quickest > 0; machine++)
      speed[machine]! += quickest / load[task * machines + machine]!;
  });
  return speed;
}

/** Each task's time on its quickest machine. */
export function quickestTimes({ tasks, machines, load }: Problem): Float64Array {
  const quickest = new Float64Array(tasks).fill(Infinity);
  for (let task = 0, pair = 0; task < tasks; task++) {
    for (let machine = 0; machine < machines; machine++, pair++)
      quickest[task] = Math.min(quickest[task]!, load[pair]!);
  }
  return quickest;
}

/**
 * How much more each pair costs than the task's worth. An assignment's reduced costs sum to no more
 * than its makespan less the total worth, so a good one can afford only low ones.
 */
export function reducedCosts(
  { machines, load }: Problem,
  { prices, worth }: Pricing,
): Float64Array {
  const costs = new Float64Array(load.length);
  for (let task = 0, pair = 0; task < worth.length; task++) {
    for (let machine = 0; machine < machines; machine++, pair++)
      costs[pair] = prices[machine]! * load[pair]! - worth[task]!;
  }
  return costs;
}
