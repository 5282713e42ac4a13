import { chanceFrom } from '../../methods/log-odds.ts';
import { BINS, placeOf, waitAt } from './bins.ts';
import type { Correction } from './correction.ts';

/** No bound lies further than this beyond the last bin. */
const BINS_BEYOND = 2;

/** The distribution of one job's wait. */
export interface WaitForecast {
  chanceWithin(waitMs: number): number;
  /** The shortest wait that has this chance of being enough. */
  boundMs(chance: number): number;
}

/**
 * The chance of a start before each bin, and before the end of the last.
 * @param hazards for each bin, the log odds of a start in it if there has been none before.
 */
export function startedBefore(hazards: Float64Array): Float64Array {
  const before = new Float64Array(BINS + 1);
  for (let bin = 0, waiting = 1; bin < BINS; bin++)
    before[bin + 1] = 1 - (waiting *= chanceFrom(-hazards[bin]!));
  return before;
}

/** Those chances, were every wait longer by this many bins. */
export function delayed(before: Float64Array, bins: number): Float64Array {
  if (bins === 0) return before;
  return before.map((_, bin) => chanceBefore(before, Math.max(0, bin - bins)));
}

function chanceBefore(before: Float64Array, place: number): number {
  const bin = Math.min(BINS - 1, Math.floor(place));
  return before[bin]! + (place - bin) * (before[bin + 1]! - before[bin]!);
}

export class HazardForecast implements WaitForecast {
  /** @param before as from `startedBefore`. */
  constructor(
    private readonly before: Float64Array,
    private readonly correction: Correction,
  ) {}

  chanceWithin(waitMs: number): number {
    if (waitMs <= 0) return 0;
    const { before } = this;
    const place = placeOf(waitMs);
    // After the last bin, half of the jobs that are left start with each doubling of the wait.
    if (place >= BINS) return this.correction.stated(1 - (1 - before[BINS]!) / 2 ** (place - BINS));
    return this.correction.stated(chanceBefore(before, place));
  }

  boundMs(stated: number): number {
    const { before } = this;
    const chance = this.correction.raw(stated);
    const bin = before.findIndex((each) => each > chance) - 1;
    const place =
      bin < 0
        ? BINS + Math.min(BINS_BEYOND, Math.log2((1 - before[BINS]!) / (1 - chance)) || 0)
        : bin + (chance - before[bin]!) / (before[bin + 1]! - before[bin]!);
    return Math.ceil(waitAt(place));
  }
}

/** The forecast with these chances. Its bounds are found by bisection. */
export function fromChances(chanceWithin: WaitForecast['chanceWithin']): WaitForecast {
  return {
    chanceWithin,
    boundMs(chance) {
      let [tooShortMs, enoughMs] = [-1, waitAt(BINS + BINS_BEYOND)];
      while (enoughMs - tooShortMs > 1) {
        const middleMs = Math.floor((tooShortMs + enoughMs) / 2);
        if (chanceWithin(middleMs) >= chance) enoughMs = middleMs;
        else tooShortMs = middleMs;
      }
      return enoughMs;
    },
  };
}

/** A wait that lasts until the later of two. Their causes are taken to be alike, so one chance is the lower. */
export function laterOf(a: WaitForecast, b: WaitForecast): WaitForecast {
  return {
    chanceWithin: (waitMs) => Math.min(a.chanceWithin(waitMs), b.chanceWithin(waitMs)),
    boundMs: (chance) => Math.max(a.boundMs(chance), b.boundMs(chance)),
  };
}

/** A forecast in which whatever part of a wait is beyond `fromMs` lasts `factor` times as long. */
export function stretched(forecast: WaitForecast, fromMs: number, factor: number): WaitForecast {
  const scale = (ms: number, by: number) => (ms > fromMs ? fromMs + (ms - fromMs) * by : ms);
  return {
    chanceWithin: (waitMs) => forecast.chanceWithin(scale(waitMs, 1 / factor)),
    boundMs: (chance) => Math.ceil(scale(forecast.boundMs(chance), factor)),
  };
}

/** What is left of a wait that has already lasted `waitedMs`. That is negative if it has yet to begin. */
export function afterWaiting(whole: WaitForecast, waitedMs: number): WaitForecast {
  const passed = Math.min(whole.chanceWithin(waitedMs), 1 - 1e-9);
  return {
    chanceWithin: (waitMs) =>
      Math.max(0, whole.chanceWithin(waitedMs + waitMs) - passed) / (1 - passed),
    boundMs: (chance) => Math.max(0, whole.boundMs(passed + chance * (1 - passed)) - waitedMs),
  };
}
