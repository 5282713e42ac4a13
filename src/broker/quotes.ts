/** Negotiation as the API words it. */
import { RefusalError } from '../api/refusal.ts';
import type { Offer, Outline, QuoteAnswer } from '../api/schemas.ts';
import type { Engine } from '../engine/engine.ts';
import { counterOffers, fullQuote, type CounterOffer } from '../engine/negotiation.ts';
import type { Quote, Refusal } from '../engine/policy.ts';
import type { JobSpec } from '../model/job.ts';
import { SECOND_MS } from '../model/units.ts';
import { isoOrNull } from './views.ts';

/** An offered deadline leaves this long for an answer. */
const TIME_TO_ANSWER_MS = 30 * SECOND_MS;

export function liveOffers(engine: Engine, specs: readonly JobSpec[], nowMs: number) {
  return counterOffers(engine, specs, nowMs, TIME_TO_ANSWER_MS);
}

export function quoteAnswer(
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
): Omit<QuoteAnswer, 'partners'> {
  const quote = fullQuote(engine, specs, nowMs);
  const { refusal } = quote;
  return {
    ...outlineOf(quote),
    policyPromises: engine.makesPromises,
    refusal: refusal ? whyRefused(refusal) : null,
    offers: refusal ? liveOffers(engine, specs, nowMs).map(offerOf) : [],
  };
}

export function refusalError(refusal: Refusal, offers: readonly CounterOffer[]): RefusalError {
  return new RefusalError(whyRefused(refusal), offers.map(offerOf));
}

export function whyRefused({ by, reason }: Refusal): string {
  return `the ${by.includes('budget') ? 'budget' : 'deadline'} cannot be met: ${reason}`;
}

export function outlineOf({ promise, forecast }: Quote): Outline {
  return {
    promise: promise?.kind ?? null,
    probability: promise?.probability ?? null,
    expectedStartAt: isoOrNull(forecast?.startMs),
    expectedFinishAt: isoOrNull(forecast?.finishMs),
    site: forecast?.pool.site.name ?? null,
    pool: forecast?.pool.name ?? null,
    cost: forecast ? Number(forecast.cost.toPrecision(12)) : null,
  };
}

export function offerOf({ changes: { deadlineMs, budget }, quote }: CounterOffer): Offer {
  return { changes: { deadline: isoOrNull(deadlineMs) ?? undefined, budget }, ...outlineOf(quote) };
}
