/** The engine's negotiation, run without blocking the broker and worded as the API does. */
import type { CounterOffer, Outline, QuoteAnswer } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Quote, Refusal } from '../../engine/policy.ts';
import {
  negotiate,
  type CounterOffer as FoundOffer,
  type Negotiation,
  type NegotiationOptions,
  type Searching,
} from '../../engine/quotes/negotiation.ts';
import type { Json } from '../../model/json.ts';
import { SECOND_MS, withoutRoundingError } from '../../model/units.ts';
import type { KnownGrid } from '../access/access.ts';
import type { BrokerParts, SchedulerParts } from '../broker.ts';
import { taskSpecs, type Draft } from '../engine-specs.ts';
import type { SiteCondition } from '../fleet/fleet.ts';
import { isoOrNull } from '../queries/job-views.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';

/** An offered deadline leaves this long for an answer. */
const TIME_TO_ANSWER_MS = 30 * SECOND_MS;

export type Answer = Omit<QuoteAnswer, 'partners'>;

export interface Negotiated extends Pick<Negotiation, 'verdict' | 'changes'> {
  readonly answer: Answer;
}

/** A draft, and all that another thread needs besides the store to build the same engine. */
export interface QuoteTask extends KnownGrid, Pick<BrokerParts, 'overheads' | 'probeRoot'> {
  readonly draft: Draft;
  readonly options: NegotiationOptions;
  readonly conditions: ReadonlyMap<string, SiteCondition>;
  readonly policyState: Json | undefined;
  readonly nowMs: number;
}

/** Whether an array is quoted on another thread. A policy answers for all its tasks in one call. */
export function isLarge(tasks: number): boolean {
  return tasks > JOBS_A_SLICE;
}

export class Quoter {
  constructor(private readonly parts: SchedulerParts & Pick<BrokerParts, 'scheduler'>) {}

  /** Quotes a draft. Unless it is large or refused this does not yield, so the next round can promise what it grants. */
  *negotiate(
    draft: Draft,
    options: NegotiationOptions,
    nowMs = this.parts.scheduler.stepMs,
  ): Sliced<Negotiated> {
    const { scheduler, fleet, clock, overheads, probeRoot, quoteOnCopy } = this.parts;
    if (!isLarge(draft.tasks)) return yield* negotiateOn(scheduler.engine, draft, options, nowMs);
    return yield* waitFor(() =>
      quoteOnCopy({
        draft,
        options,
        overheads,
        probeRoot,
        grid: fleet.grid,
        seeingProbe: fleet.seeingProbe,
        conditions: fleet.conditions(),
        policyState: scheduler.policy.save?.(),
        nowMs: clock.now(),
      }),
    );
  }
}

export function* negotiateOn(
  engine: Engine,
  draft: Draft,
  options: NegotiationOptions,
  nowMs: number,
): Searching<Negotiated> {
  const specs = taskSpecs(draft);
  const { quote, offers, verdict, changes } = yield* negotiate(engine, specs, nowMs, {
    ...options,
    marginMs: TIME_TO_ANSWER_MS,
  });
  const answer = {
    ...outlineOf(quote),
    policyPromises: engine.makesPromises,
    refusal: quote.refusal ? whyRefused(quote.refusal) : null,
    offers: offers.map(offerOf),
  };
  return { answer, verdict, changes };
}

function whyRefused({ by, reason }: Refusal): string {
  return `the ${by.includes('budget') ? 'budget' : 'deadline'} cannot be met: ${reason}`;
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

function offerOf({ changes: { deadlineMs, budget }, quote }: FoundOffer): CounterOffer {
  return { changes: { deadline: isoOrNull(deadlineMs) ?? undefined, budget }, ...outlineOf(quote) };
}
