import { IMMEDIATE_START_MS } from './bins.ts';
import { fromChances, type WaitForecast } from './forecast.ts';
import type { SavedOffers } from './saved.ts';

/** A partner that has no record is trusted as if it had kept its word so many times. */
const FIRST_TRUST = 10;
/** About how many outcomes are remembered. */
const REMEMBERED = 200;
/** An offered start is kept if the wait is at most this many times as long, plus the time to launch. */
const TOLERANCE = 1.5;
/** The share of offered starts that a partner with no record is taken to keep. */
const FIRST_START_CHANCE = 0.8;

/** The share of kept offers that are taken to be exact. The rest are spread up to the latest start. */
const EXACT = 2 / 3;

type Tally = SavedOffers['starts'];

/** How far a partner's offers have come true. */
export class OfferRecord {
  private starts: Tally = { count: 0, shortfall: 0 };
  private promises: Tally = { count: 0, shortfall: 0 };

  constructor(private readonly onChange: () => void) {}

  /** The wait of a job with an offer: as offered, as often as offers have been kept, and otherwise as `learnt`. */
  forecast(offeredMs: number, learnt: WaitForecast): WaitForecast {
    const kept = Math.max(0, FIRST_START_CHANCE - rateOf(this.starts));
    const lastMs = latestStartMs(offeredMs);
    return fromChances((waitMs) => {
      if (waitMs < offeredMs) return 0;
      const lateness = Math.min(1, (waitMs - offeredMs) / (lastMs - offeredMs));
      return kept * (EXACT + (1 - EXACT) * lateness) + (1 - kept) * learnt.chanceWithin(waitMs);
    });
  }

  /** The partner's odds, less the rate at which it has broken more promises than it said it would. */
  chanceOf(stated: number): number {
    return Math.max(0, stated - Math.max(0, rateOf(this.promises)));
  }

  /** A job that had an offer began, or left without beginning, after `waitedMs`. */
  onStart(offeredMs: number, waitedMs: number, began = true): void {
    const wasKept = waitedMs <= latestStartMs(offeredMs);
    // One that we took back while the offer could still be kept shows nothing.
    if (wasKept && !began) return;
    this.starts = withOutcome(this.starts, FIRST_START_CHANCE, wasKept);
    this.onChange();
  }

  onPromise(probability: number, wasKept: boolean): void {
    this.promises = withOutcome(this.promises, probability, wasKept);
    this.onChange();
  }

  save(): SavedOffers {
    return { starts: this.starts, promises: this.promises };
  }

  restore({ starts, promises }: SavedOffers): void {
    this.starts = starts;
    this.promises = promises;
  }
}

/** The longest wait that keeps an offer. */
function latestStartMs(offeredMs: number): number {
  return TOLERANCE * offeredMs + IMMEDIATE_START_MS;
}

function withOutcome({ count, shortfall }: Tally, chance: number, wasKept: boolean): Tally {
  const kept = 1 - 1 / REMEMBERED;
  return { count: kept * count + 1, shortfall: kept * shortfall + chance - Number(wasKept) };
}

function rateOf({ count, shortfall }: Tally): number {
  return shortfall / (count + FIRST_TRUST);
}
