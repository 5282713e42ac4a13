/**
 * Quote, refuse, offer and accept, for the broker and the simulator alike. It works for any policy: each
 * counter-offer is found by asking for quotes, and is one that a quote granted.
 */
import type { JobSpec } from '../../model/job.ts';
import { DAY_MS, SECOND_MS, withoutRoundingError } from '../../model/units.ts';
import type { Engine } from '../engine.ts';
import type { Quote } from '../policy.ts';

/** A deadline so far off that it constrains nothing. */
const DISTANT_MS = 3650 * DAY_MS;
const BUDGET_DIGITS = 4;
/** A search weighs about this many jobs in all, so a larger request gets a coarser answer and not a slower one. */
const JOBS_PER_SEARCH = 400_000;
const FEWEST_QUOTES = 5;
const MOST_QUOTES = 40;

/** What is to replace the terms as asked. The budget is for all the jobs together. */
export interface Changes {
  readonly deadlineMs?: number;
  readonly budget?: number;
}

export interface CounterOffer {
  readonly changes: Changes;
  readonly quote: Quote;
}

export interface NegotiationOptions {
  /** With `offer`, a refused job is rejected with counter-offers, for its user to choose from. */
  readonly onRefusal: 'offer' | 'accept' | 'withdraw';
  /** Is added to an offered deadline, so that the offer still stands when the answer comes. */
  readonly marginMs?: number;
  /** Whether the quote needs a forecast even if the policy gives none. */
  readonly forecast?: boolean;
}

export interface Negotiation {
  /** Of the terms as asked. */
  readonly quote: Quote;
  readonly offers: readonly CounterOffer[];
  /** `best-effort` is for a job that would have accepted a counter-offer, when there is none. */
  readonly verdict: 'granted' | 'amended' | 'best-effort' | 'rejected';
  /** Empty unless the verdict is `amended`. */
  readonly changes: Changes;
}

/** @param specs one job, or the tasks of an array, which share their terms. */
export function* negotiate(
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
  { onRefusal, marginMs, forecast }: NegotiationOptions,
): Searching<Negotiation> {
  const quote = forecast ? fullQuote(engine, specs, nowMs) : engine.quote(specs, nowMs);
  if (!quote.refusal) return { quote, offers: [], verdict: 'granted', changes: {} };
  const offers =
    onRefusal === 'withdraw' ? [] : yield* counterOffers(engine, specs, nowMs, marginMs);
  if (onRefusal !== 'accept') return { quote, offers, verdict: 'rejected', changes: {} };
  const changes = offers[0]?.changes;
  return { quote, offers, verdict: changes ? 'amended' : 'best-effort', changes: changes ?? {} };
}

export function withChanges<Terms extends Pick<JobSpec, 'deadlineMs' | 'budget'>>(
  terms: Terms,
  { deadlineMs = terms.deadlineMs, budget }: Changes,
  jobs = 1,
): Terms {
  const share = budget === undefined ? terms.budget : budget / jobs;
  // A spread that adds a field gives each object a shape of its own, which is very slow to read.
  return Object.assign({}, terms, { deadlineMs, budget: share });
}

/** The engine's quote, with the engine's own forecast where the policy gave none. */
export function fullQuote(engine: Engine, specs: readonly JobSpec[], nowMs: number): Quote {
  const quote = engine.quote(specs, nowMs);
  if (quote.refusal || quote.forecast) return quote;
  return { ...quote, forecast: engine.forecast(specs, nowMs) };
}

/**
 * What could be granted in place of a refused request: the earliest deadline within its budget, and the
 * lowest budget within its deadline. If neither exists, the lowest budget of all and its earliest deadline.
 */
export function* counterOffers(
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
  marginMs = 0,
): Searching<CounterOffer[]> {
  const search = new Search(engine, specs, nowMs, marginMs);
  const found = [yield* search.earliestDeadline({}), yield* search.lowestBudget({})];
  const offers = found.flatMap((one) => one ?? []);
  if (offers.length > 0 || specs[0]?.deadlineMs === undefined) return offers;
  const budget = (yield* search.lowestBudget({ deadlineMs: nowMs + DISTANT_MS }))?.changes.budget;
  const both = budget === undefined ? undefined : yield* search.earliestDeadline({ budget });
  return both ? [both] : [];
}

/** It yields before each quote of a search, so that the broker can do other work in between. */
export type Searching<Result = CounterOffer | undefined> = Generator<0, Result, unknown>;

export function runToEnd<Result>(work: Searching<Result>): Result {
  for (let step = work.next(); ; step = work.next()) if (step.done) return step.value;
}

class Search {
  private readonly quotes: number;

  constructor(
    private readonly engine: Engine,
    private readonly specs: readonly JobSpec[],
    private readonly nowMs: number,
    private readonly marginMs: number,
  ) {
    const affordable = Math.floor(JOBS_PER_SEARCH / (specs.length + engine.size));
    this.quotes = Math.max(FEWEST_QUOTES, Math.min(MOST_QUOTES, affordable));
  }

  *earliestDeadline(fixed: Changes): Searching {
    const { nowMs, marginMs } = this;
    const askedMs = this.specs[0]?.deadlineMs;
    if (askedMs === undefined) return undefined;
    const open = yield* this.attempt({ ...fixed, deadlineMs: nowMs + DISTANT_MS });
    if (!open) return undefined;
    const seconds = (timeMs: number) => (timeMs - nowMs) / SECOND_MS;
    const earliest = yield* this.least(
      Math.floor(seconds(Math.max(nowMs, askedMs))),
      Math.ceil(seconds(open.quote.forecast?.finishMs ?? nowMs)),
      (count) => ({ ...fixed, deadlineMs: nowMs + count * SECOND_MS }),
    );
    if (!earliest || marginMs === 0) return earliest;
    const deadlineMs = Math.ceil((earliest.changes.deadlineMs! + marginMs) / SECOND_MS) * SECOND_MS;
    return (yield* this.attempt({ ...fixed, deadlineMs })) ?? earliest;
  }

  *lowestBudget(fixed: Changes): Searching {
    const { budget: share, limitMs } = this.specs[0] ?? {};
    // With no limit, nobody knows what budget would see the job to its end.
    if (share === undefined || limitMs === undefined) return undefined;
    const cost = (yield* this.attempt({ ...fixed, budget: Infinity }))?.quote.forecast?.cost;
    if (cost === undefined) return undefined;
    const asked = share * this.specs.length;
    const unit = 10 ** (Math.floor(Math.log10(Math.max(cost, asked) || 1)) + 1 - BUDGET_DIGITS);
    return yield* this.least(Math.floor(asked / unit), Math.ceil(cost / unit - 1e-6), (count) => ({
      ...fixed,
      budget: withoutRoundingError(count * unit),
    }));
  }

  /** The offer for the least whole number above `low` that is granted: strides up from a guess, then halves. */
  private *least(low: number, guess: number, changesFor: (count: number) => Changes): Searching {
    let quotesLeft = this.quotes - 1;
    let high = Math.max(low + 1, guess);
    let best = yield* this.attempt(changesFor(high));
    for (let stride = Math.ceil(high / 16); !best && quotesLeft-- > 0; stride *= 8) {
      [low, high] = [high, high + stride];
      if (!Number.isSafeInteger(high * SECOND_MS)) return undefined;
      best = yield* this.attempt(changesFor(high));
    }
    // The guess is often exact, which one quote just below it shows.
    let probe = high === guess ? high - 1 : Math.floor((low + high) / 2);
    for (; probe > low && quotesLeft-- > 0; probe = Math.floor((low + high) / 2)) {
      const offer = yield* this.attempt(changesFor(probe));
      if (offer) [best, high] = [offer, probe];
      else low = probe;
    }
    return best;
  }

  /** To be accepted is not enough: a deadline must be promised, or else expected to be met by the job's limit. */
  private *attempt(changes: Changes): Searching {
    yield 0;
    const specs = this.specs.map((spec) => withChanges(spec, changes, this.specs.length));
    const quote = fullQuote(this.engine, specs, this.nowMs);
    const { deadlineMs, limitMs } = specs[0]!;
    const inTime =
      deadlineMs === undefined ||
      quote.promise !== undefined ||
      (limitMs !== undefined && (quote.forecast?.finishMs ?? Infinity) <= deadlineMs);
    return !quote.refusal && inTime ? { changes, quote } : undefined;
  }
}
