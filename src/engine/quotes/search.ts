/** Searches for the least terms that are granted, by asking for quotes. */
import { DAY_MS, SECOND_MS } from '../../model/units.ts';
import type { Quote } from '../policy.ts';

/** A deadline so far off that it constrains nothing. */
export const DISTANT_MS = 3650 * DAY_MS;
/** A search weighs about this many jobs in all, so a larger request gets a coarser answer and not a slower one. */
const JOBS_PER_SEARCH = 400_000;
const FEWEST_QUOTES = 5;
const MOST_QUOTES = 40;

/** It yields before each quote of a search, so that the broker can do other work in between. */
export type Searching<Result> = Generator<0, Result, unknown>;

export function runToEnd<Result>(work: Searching<Result>): Result {
  for (let step = work.next(); ; step = work.next()) if (step.done) return step.value;
}

/** How many quotes a search may ask for, if each weighs so many jobs. */
export function mostQuotes(jobs: number): number {
  return Math.max(FEWEST_QUOTES, Math.min(MOST_QUOTES, Math.floor(JOBS_PER_SEARCH / jobs)));
}

interface DeadlineSearch {
  /** The deadline that was refused. */
  readonly askedMs: number;
  readonly nowMs: number;
  /** Is added to the earliest deadline, so that the offer still stands when the answer comes. */
  readonly marginMs: number;
  readonly quotes: number;
}

/** The offer with the earliest deadline, to a second, that `attempt` grants. */
export function* earliestDeadline<Offer extends { readonly quote: Quote }>(
  { askedMs, nowMs, marginMs, quotes }: DeadlineSearch,
  attempt: (deadlineMs: number) => Offer | undefined,
): Searching<Offer | undefined> {
  yield 0;
  const open = attempt(nowMs + DISTANT_MS);
  if (!open) return undefined;
  const seconds = (timeMs: number) => (timeMs - nowMs) / SECOND_MS;
  const earliest = yield* leastGranted(
    Math.floor(seconds(Math.max(nowMs, askedMs))),
    Math.ceil(seconds(open.quote.forecast?.finishMs ?? nowMs)),
    quotes,
    (count) => {
      const deadlineMs = nowMs + count * SECOND_MS;
      const offer = attempt(deadlineMs);
      return offer && { offer, deadlineMs };
    },
  );
  if (!earliest || marginMs === 0) return earliest?.offer;
  yield 0;
  const laterMs = Math.ceil((earliest.deadlineMs + marginMs) / SECOND_MS) * SECOND_MS;
  return attempt(laterMs) ?? earliest.offer;
}

/** The offer for the least whole number above `low` that is granted: strides up from a guess, then halves. */
export function* leastGranted<Offer>(
  low: number,
  guess: number,
  quotes: number,
  attempt: (count: number) => Offer | undefined,
): Searching<Offer | undefined> {
  let quotesLeft = quotes - 1;
  let high = Math.max(low + 1, guess);
  yield 0;
  let best = attempt(high);
  for (let stride = Math.ceil(high / 16); !best && quotesLeft-- > 0; stride *= 8) {
    [low, high] = [high, high + stride];
    if (!Number.isSafeInteger(high * SECOND_MS)) return undefined;
    yield 0;
    best = attempt(high);
  }
  // The guess is often exact, which one quote just below it shows.
  let probe = high === guess ? high - 1 : Math.floor((low + high) / 2);
  for (; probe > low && quotesLeft-- > 0; probe = Math.floor((low + high) / 2)) {
    yield 0;
    const offer = attempt(probe);
    if (offer) [best, high] = [offer, probe];
    else low = probe;
  }
  return best;
}
