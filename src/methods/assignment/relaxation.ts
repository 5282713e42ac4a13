/** What can be learned by letting tasks split between machines. Delays are ignored. */
import { InteriorPoint } from './interior-point.ts';
import { priceTasks, quickestTimes, roughPricing, type Pricing } from './pricing.ts';
import type { Problem } from './problem.ts';

export interface Relaxation extends Pricing {
  /** The linear program's value, or more if one long task or whole-numbered times show more. */
  readonly lowerBound: number;
  /** How much of each task each machine runs, stored like `load`, if the program was begun. */
  readonly shares?: Float64Array;
}

const TOLERANCE = 1e-10;
const MOST_STEPS = 300;
/** An exact step factors a machine-by-machine matrix, which cannot be interrupted. */
const MOST_MACHINES = 256;

/** If time runs out, the bound is weaker but still holds. */
export function relax(problem: Problem, timeIsUp: () => boolean): Relaxation {
  let best = roughPricing(problem, timeIsUp);
  let shares: Float64Array | undefined;
  if (best.value > 0 && problem.machines <= MOST_MACHINES && !timeIsUp()) {
    const path = new InteriorPoint(problem, best);
    for (let step = 0; step < MOST_STEPS && path.step(timeIsUp); step++) {
      shares = path.share;
      const latest = priceTasks(problem, path.price);
      if (latest.value > best.value) best = latest;
      if (path.relativeGap() < TOLERANCE) break;
    }
  }
  const bound = quickestTimes(problem).reduce((a, b) => Math.max(a, b), best.value);
  const whole = problem.load.every((time) => Math.floor(time) === time);
  // Rounding error must not carry the bound past a whole number.
  return { ...best, shares, lowerBound: whole ? Math.ceil(bound * (1 - TOLERANCE)) : bound };
}

/** Whether a makespan is as short as the bound, within the accuracy of the bound. */
export function meetsBound(makespan: number, { lowerBound }: Relaxation): boolean {
  return makespan <= lowerBound * (1 + 10 * TOLERANCE);
}
