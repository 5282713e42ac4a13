import { solveForPrices } from './price-system.ts';
import type { Pricing } from './pricing.ts';
import type { Problem } from './problem.ts';
import { dot, sum } from './vectors.ts';

/** A step aims at a share of the present gap: the first after a whole step, the second after none. */
const [BOLD, CAUTIOUS] = [0.1, 0.8];
/** How much of the way to the boundary a step may go. */
const DAMPING = 0.95;
/** The least surplus at the start, as a share of a typical task's worth. */
const MARGIN = 1;

/**
 * A primal-dual path-following method for the linear program in which tasks may be split:
 *
 *     primal: least T, where each task's shares sum to 1, and each machine's load + idle = T
 *     dual:   greatest sum of worth, where prices sum to 1, and price * time = worth + surplus
 *
 * A task's equations touch no other task, so they are eliminated, and a step solves a system with
 * only one row a machine. Every iterate is feasible, so it may be stopped at any point, which a general
 * solver does not allow. Pairs that cannot run keep a share of 0.
 */
export class InteriorPoint {
  readonly share: Float64Array;
  readonly price: Float64Array;
  private readonly surplus: Float64Array;
  private readonly idle: Float64Array;
  /** In units of a typical task's worth, and 0 for a pair that cannot run. */
  private readonly time: Float64Array;
  private readonly shareChange: Float64Array;
  private readonly surplusChange: Float64Array;
  private centring = CAUTIOUS;
  private readonly pairs: number = 0;

  /** Starts near the given prices, at which the tasks have this worth. It must not all be 0. */
  constructor(
    private readonly problem: Problem,
    { prices, worth }: Pricing,
  ) {
    const { tasks, machines, load } = problem;
    const typicalWorth = sum(worth) / tasks;
    this.share = new Float64Array(load.length);
    this.surplus = new Float64Array(load.length);
    this.time = new Float64Array(load.length);
    this.shareChange = new Float64Array(load.length);
    this.surplusChange = new Float64Array(load.length);
    this.price = prices.slice();
    const { share, surplus, time } = this;
    const busy = new Float64Array(machines);
    for (let task = 0; task < tasks; task++) {
      const first = task * machines;
      let total = 0;
      for (let pair = first; pair < first + machines; pair++) {
        const canRun = load[pair]! < Infinity;
        time[pair] = canRun ? load[pair]! / typicalWorth : 0;
        surplus[pair] = MARGIN;
        if (!canRun) continue;
        surplus[pair]! += prices[pair - first]! * time[pair]! - worth[task]! / typicalWorth;
        total += share[pair] = 1 / surplus[pair]!;
        this.pairs++;
      }
      for (let pair = first; pair < first + machines; pair++)
        busy[pair - first]! += time[pair]! * (share[pair]! /= total);
    }
    const finish = 1.1 * busy.reduce((a, b) => Math.max(a, b));
    this.idle = busy.map((used) => finish - used);
  }

  /** How far apart the two programs' values are, as a share of the worth at the start. */
  relativeGap(): number {
    return this.gap() / this.problem.tasks;
  }

  private gap(): number {
    return dot(this.share, this.surplus) + dot(this.price, this.idle);
  }

  /** One step of Newton's method. False if time ran out, or rounding error allows no more. */
  step(timeIsUp: () => boolean): boolean {
    const { share, surplus, price, idle, shareChange, surplusChange } = this;
    const aim = (this.centring * this.gap()) / (this.pairs + price.length);
    const priceChange = this.priceChange(aim, timeIsUp);
    if (!priceChange) return false;
    this.followPrices(priceChange, aim);
    const idleChange = idle.map(
      (value, machine) => (aim - value * priceChange[machine]!) / price[machine]! - value,
    );
    const primal = Math.min(stride(share, shareChange), stride(idle, idleChange));
    const dual = Math.min(stride(surplus, surplusChange), stride(price, priceChange));
    this.centring = Math.max(BOLD, CAUTIOUS * (1 - Math.min(primal, dual)));
    advance(share, shareChange, primal);
    advance(idle, idleChange, primal);
    advance(surplus, surplusChange, dual);
    advance(price, priceChange, dual);
    return true;
  }

  /** The change that moves every machine's finish alike, and keeps the prices' sum. */
  private priceChange(aim: number, timeIsUp: () => boolean): Float64Array | undefined {
    const { share, surplus, time, price, idle } = this;
    const { tasks, machines } = this.problem;
    const coupling = new Float64Array(machines * machines);
    const diagonal = price.map((value, machine) => value * idle[machine]!);
    const wanted = diagonal.map((product) => aim - product);
    const pull = new Float64Array(machines);
    for (let task = 0; task < tasks; task++) {
      if (task % 64 === 0 && timeIsUp()) return undefined;
      const first = task * machines;
      let [ease, drift, meanCost] = [0, 0, 0];
      for (let machine = 0, pair = first; machine < machines; machine++, pair++) {
        const own = share[pair]! / surplus[pair]!;
        meanCost += pull[machine] = own * time[pair]! * price[machine]!;
        ease += own;
        if (own > 0) drift += aim / surplus[pair]! - share[pair]!;
      }
      for (let machine = 0, pair = first; machine < machines; machine++, pair++) {
        const cost = time[pair]! * price[machine]!;
        const weight = pull[machine]! / ease;
        wanted[machine]! += cost * (aim / surplus[pair]! - share[pair]!) - weight * drift;
        diagonal[machine]! += pull[machine]! * (cost - meanCost / ease);
        const row = machine * machines;
        for (let other = 0; other < machine; other++)
          coupling[row + other]! += weight * pull[other]!;
      }
    }
    return solveForPrices(coupling, diagonal, wanted, price);
  }

  private followPrices(priceChange: Float64Array, aim: number): void {
    const { share, surplus, time, shareChange, surplusChange } = this;
    const { machines } = this.problem;
    for (let first = 0; first < share.length; first += machines) {
      let [ease, excess] = [0, 0];
      for (let pair = first; pair < first + machines; pair++) {
        if (share[pair] === 0) continue;
        surplusChange[pair] = time[pair]! * priceChange[pair - first]!;
        ease += share[pair]! / surplus[pair]!;
        excess += (aim - share[pair]! * surplusChange[pair]!) / surplus[pair]! - share[pair]!;
      }
      for (let pair = first; pair < first + machines; pair++) {
        if (share[pair] === 0) continue;
        surplusChange[pair]! += excess / ease;
        shareChange[pair] =
          (aim - share[pair]! * surplusChange[pair]!) / surplus[pair]! - share[pair]!;
      }
    }
  }
}

/** The longest step, up to a whole one, that leaves every value positive. */
function stride(values: Float64Array, changes: Float64Array): number {
  let length = 1 / DAMPING;
  for (let index = 0; index < values.length; index++)
    if (values[index]! + length * changes[index]! < 0) length = -values[index]! / changes[index]!;
  return DAMPING * length;
}

function advance(values: Float64Array, changes: Float64Array, length: number): void {
  for (let index = 0; index < values.length; index++) values[index]! += length * changes[index]!;
}
