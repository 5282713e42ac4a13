import { clamp } from '../../model/clamp.ts';
import { chanceFrom, logOddsOf } from '../../methods/log-odds.ts';

/** The chances whose bounds are checked against real waits. */
export const LEVELS = [0.5, 0.9, 0.95, 0.99] as const;
const STATED = LEVELS.map(logOddsOf);
/** The rates that are aimed at. Misses come in spells, so a bound that is aimed exactly would often fall short. */
const AIMS = [0.5, 0.903, 0.954, 0.9925];
/** How far a miss raises each level, and how far a doubt of 1 does, in log odds. */
const STEPS = [0.002, 0.004, 0.006, 0.016];
const WIDENING = [0, 0.35, 0.45, 0.7];
const SHIFT = { least: -0.7, most: 3 };
/** Keeps the levels in order. */
const LEAST_GAP = 0.1;

/**
 * Makes stated chances come true as often as they say, by Gibbs and Candès, "Adaptive Conformal Inference Under
 * Distribution Shift". Each level shifts up after a miss and down after a hit. It is never changed in place, so
 * a forecast keeps the correction that it was made with.
 */
export class Correction {
  /** For each of `LEVELS`, the log odds that the network must give for that chance to be stated. */
  private readonly needed: number[] = [];

  constructor(readonly shifts: readonly number[] = LEVELS.map(() => 0)) {
    for (const [level, stated] of STATED.entries())
      this.needed.push(
        Math.max(stated + shifts[level]!, (this.needed[level - 1] ?? -Infinity) + LEAST_GAP),
      );
  }

  stated(raw: number): number {
    return chanceFrom(mapped(logOddsOf(raw), this.needed, STATED));
  }

  raw(stated: number): number {
    return chanceFrom(mapped(logOddsOf(stated), STATED, this.needed));
  }

  /** For a forecast that there is cause to doubt. 0 is none. */
  widened(doubt: number): Correction {
    return new Correction(this.shifts.map((shift, level) => shift + doubt * WIDENING[level]!));
  }

  after(level: number, held: boolean): Correction {
    const shift = this.shifts[level]! + STEPS[level]! * (AIMS[level]! - Number(held));
    return new Correction(this.shifts.with(level, clamp(shift, SHIFT.least, SHIFT.most)));
  }
}

/** Linear between the given points, and with a slope of 1 outside them. */
function mapped(value: number, from: readonly number[], to: readonly number[]): number {
  const above = from.findIndex((each) => each > value);
  if (above <= 0) return value + to.at(above)! - from.at(above)!;
  const share = (value - from[above - 1]!) / (from[above]! - from[above - 1]!);
  return to[above - 1]! + share * (to[above]! - to[above - 1]!);
}
