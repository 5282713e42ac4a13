/** The engine's quotes, worded as the API does. */
import type { CounterOffer, Outline, QueueWait, QuoteAnswer } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Quote, Refusal } from '../../engine/policy.ts';
import type { CounterOffer as FoundOffer } from '../../engine/quotes/negotiation.ts';
import type { JobSpec } from '../../model/job.ts';
import { SECOND_MS, withoutRoundingError } from '../../model/units.ts';
import { isoOrNull } from '../queries/job-views.ts';

/** A deadline with lower odds is said to be one that cannot be met. */
const LEAST_CHANCE = 0.01;

export type Answer = Omit<QuoteAnswer, 'partners' | 'likeRunSeconds' | 'localVariables' | 'waits'>;

export function answerOf(quote: Quote, offers: readonly FoundOffer[], engine: Engine): Answer {
  return {
    ...outlineOf(quote),
    policyPromises: engine.makesPromises,
    refusal: quote.refusal ? whyRefused(quote.refusal, quote.chance) : null,
    openEnd: quote.openEnd,
    offers: offers.map(offerOf),
  };
}

function whyRefused({ by, reason, temporary }: Refusal, chance: number | undefined): string {
  if (by.includes('budget')) return `the budget cannot be met: ${reason}`;
  const mayBeMet = chance === undefined ? temporary : chance >= LEAST_CHANCE;
  return `the deadline cannot be ${mayBeMet ? 'promised' : 'met'}: ${reason}`;
}

export function outlineOf({ promise, chance, basis, forecast }: Quote): Outline {
  return {
    promise: promise?.kind ?? null,
    probability: promise?.probability ?? null,
    chance: chance ?? promise?.probability ?? null,
    expectedStartAt: isoOrNull(forecast?.startMs),
    expectedFinishAt: isoOrNull(forecast?.finishMs),
    basis: basis ?? null,
    site: forecast?.pool.site.name ?? null,
    pool: forecast?.pool.name ?? null,
    cost: forecast ? withoutRoundingError(forecast.cost) : null,
  };
}

/** How long the job would wait in each foreign queue that it may use, shortest first. */
export function waitsOf(spec: JobSpec, engine: Engine, nowMs: number): QueueWait[] {
  const wholeSeconds = (ms: number) => Math.round(ms / SECOND_MS);
  return engine
    .waitsFor(spec, nowMs)
    .toSorted((a, b) => a.usualMs - b.usualMs)
    .map(({ pool, usualMs, boundMs, jobsLearnt, isGuessing, sooner }) => ({
      site: pool.site.name,
      pool: pool.name,
      usualSeconds: wholeSeconds(usualMs),
      boundSeconds: wholeSeconds(boundMs),
      jobsLearnt,
      guessing: isGuessing,
      sooner: sooner.map(({ limitMs, cpus, usualMs }) => ({
        changes: { limitSeconds: limitMs && limitMs / SECOND_MS, cpus },
        usualSeconds: wholeSeconds(usualMs),
      })),
    }));
}

function offerOf({ changes: { deadlineMs, budget }, quote }: FoundOffer): CounterOffer {
  return { changes: { deadline: isoOrNull(deadlineMs) ?? undefined, budget }, ...outlineOf(quote) };
}
