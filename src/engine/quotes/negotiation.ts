/**
 * Quote, refuse, offer and accept, for the broker and the simulator alike. It works for any policy: each
 * counter-offer is found by asking for quotes, and is one that a quote granted.
 */
import type { JobSpec } from '../../model/job.ts';
import { withoutRoundingError } from '../../model/units.ts';
import type { Engine } from '../engine.ts';
import type { Quote } from '../policy.ts';
import { withForecast } from './quote.ts';
import {
  earliestDeadline,
  leastGranted,
  mostQuotes,
  DISTANT_MS,
  type Searching,
} from './search.ts';

const BUDGET_DIGITS = 4;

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
  /** Whether a granted quote needs its forecast. A refusal with offers always has one. */
  readonly forecast?: boolean;
  /** Whether a likely promise, as asked or as offered, needs a forecast that meets the deadline. */
  readonly checksPromises?: boolean;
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
  { onRefusal, marginMs, forecast, checksPromises = false }: NegotiationOptions,
): Searching<Negotiation> {
  const verdict = engine.verdict(specs, nowMs);
  const isShown = forecast ?? (verdict.refusal !== undefined && onRefusal === 'offer');
  const quote =
    isShown || (checksPromises && verdict.promise?.kind === 'likely')
      ? withForecast(verdict, engine, specs, nowMs)
      : { ...verdict, forecast: undefined };
  if (!quote.refusal) return { quote, offers: [], verdict: 'granted', changes: {} };
  const offers =
    onRefusal === 'withdraw'
      ? []
      : yield* counterOffers(engine, specs, nowMs, marginMs, isShown || checksPromises);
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

/** The engine's quote, with a forecast even where the policy gave none. */
export function fullQuote(engine: Engine, specs: readonly JobSpec[], nowMs: number): Quote {
  return withForecast(engine.verdict(specs, nowMs), engine, specs, nowMs);
}

/**
 * What could be granted in place of a refused request: the earliest deadline within its budget, and the
 * lowest budget within its deadline. If neither exists, the lowest budget of all and its earliest deadline.
 * @param isShown whether each offer needs its forecast, which must then agree with its promise.
 */
export function* counterOffers(
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
  marginMs = 0,
  isShown = true,
): Searching<CounterOffer[]> {
  let offers = yield* new OfferSearch(engine, specs, nowMs, marginMs).all();
  // A forecast at each step of the search is slow, and seldom changes the result.
  if (isShown && offers.some(({ fullQuote }) => fullQuote.refusal))
    offers = yield* new OfferSearch(engine, specs, nowMs, marginMs, true).all();
  return offers.map((offer) => ({
    changes: offer.changes,
    quote: isShown ? offer.fullQuote : offer.quote,
  }));
}

/** Other terms, and the verdict on them. Their forecast is slow to make, so it is made only if it is read. */
class Candidate implements CounterOffer {
  private readonly specs: readonly JobSpec[];
  private readonly verdict: Quote;
  private full: Quote | undefined;

  constructor(
    readonly changes: Changes,
    asked: readonly JobSpec[],
    private readonly engine: Engine,
    private readonly nowMs: number,
  ) {
    this.specs = asked.map((spec) => withChanges(spec, changes, asked.length));
    this.verdict = engine.verdict(this.specs, nowMs);
  }

  get fullQuote(): Quote {
    return (this.full ??= withForecast(this.verdict, this.engine, this.specs, this.nowMs));
  }

  /** A promise does not rest on the forecast, so the policy's own estimate will do for it. */
  get quote(): Quote {
    const { verdict } = this;
    return verdict.promise && verdict.forecast ? verdict : this.fullQuote;
  }

  /** To be accepted is not enough: a deadline must be promised, or else expected to be met by the job's limit. */
  get isGranted(): boolean {
    const { refusal, promise } = this.verdict;
    const { deadlineMs, limitMs } = this.specs[0]!;
    if (refusal) return false;
    if (deadlineMs === undefined || promise) return true;
    return limitMs !== undefined && (this.fullQuote.forecast?.finishMs ?? Infinity) <= deadlineMs;
  }
}

class OfferSearch {
  private readonly quotes: number;

  constructor(
    private readonly engine: Engine,
    private readonly specs: readonly JobSpec[],
    private readonly nowMs: number,
    private readonly marginMs: number,
    private readonly needsForecast = false,
  ) {
    this.quotes = mostQuotes(specs.length + engine.size);
  }

  *all(): Searching<Candidate[]> {
    const found = [yield* this.earliestDeadline({}), yield* this.lowestBudget({})];
    const offers = found.flatMap((one) => one ?? []);
    if (offers.length > 0 || this.specs[0]?.deadlineMs === undefined) return offers;
    const open = yield* this.lowestBudget({ deadlineMs: this.nowMs + DISTANT_MS });
    const budget = open?.changes.budget;
    const both = budget === undefined ? undefined : yield* this.earliestDeadline({ budget });
    return both ? [both] : [];
  }

  private *earliestDeadline(fixed: Changes): Searching<Candidate | undefined> {
    const { nowMs, marginMs, quotes } = this;
    const askedMs = this.specs[0]?.deadlineMs;
    if (askedMs === undefined) return undefined;
    return yield* earliestDeadline({ askedMs, nowMs, marginMs, quotes }, (deadlineMs) =>
      this.attempt({ ...fixed, deadlineMs }),
    );
  }

  private *lowestBudget(fixed: Changes): Searching<Candidate | undefined> {
    const { budget: share, limitMs } = this.specs[0] ?? {};
    // With no limit, nobody knows what budget would see the job to its end.
    if (share === undefined || limitMs === undefined) return undefined;
    yield 0;
    const cost = this.attempt({ ...fixed, budget: Infinity })?.quote.forecast?.cost;
    if (cost === undefined) return undefined;
    const asked = share * this.specs.length;
    const unit = 10 ** (Math.floor(Math.log10(Math.max(cost, asked) || 1)) + 1 - BUDGET_DIGITS);
    const [low, guess] = [Math.floor(asked / unit), Math.ceil(cost / unit - 1e-6)];
    return yield* leastGranted(low, guess, this.quotes, (count) =>
      this.attempt({ ...fixed, budget: withoutRoundingError(count * unit) }),
    );
  }

  private attempt(changes: Changes): Candidate | undefined {
    const candidate = new Candidate(changes, this.specs, this.engine, this.nowMs);
    return candidate.isGranted && !(this.needsForecast && candidate.fullQuote.refusal)
      ? candidate
      : undefined;
  }
}
