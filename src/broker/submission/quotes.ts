/** Negotiation as the API words it. */
import type { CounterOffer, Outline, QuoteAnswer } from '../../api/schemas.ts';
import type { Engine } from '../../engine/engine.ts';
import {
  fullQuote,
  searchOffers,
  type CounterOffer as FoundOffer,
} from '../../engine/quotes/negotiation.ts';
import type { Quote, Refusal } from '../../engine/policy.ts';
import type { JobSpec } from '../../model/job.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Dispatcher, EngineCopy } from '../dispatch/dispatcher.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import { isoOrNull } from '../queries/job-views.ts';

/** An offered deadline leaves this long for an answer. */
const TIME_TO_ANSWER_MS = 30 * SECOND_MS;
/** A large array takes time to store and admit, so it is quoted as of the moment when that will be over. */
const INTAKE_MS_A_TASK = 0.2;

/** So many jobs like this one, which have not arrived. */
export interface Draft {
  readonly spec: JobSpec;
  readonly tasks: number;
}

/** The parts of an answer that cost extra. */
interface Wanted {
  readonly offers: boolean;
  readonly forecast: boolean;
}

export type Answer = Omit<QuoteAnswer, 'partners'>;

export interface QuoteTask {
  readonly copy: EngineCopy;
  readonly draft: Draft;
  readonly wanted: Wanted;
}

export interface QuoterOptions {
  /** Answers from a copy of the engine, away from the broker's thread. */
  readonly quoteOnCopy: (task: QuoteTask) => Promise<Answer>;
}

/** A policy answers for all of an array in one call, which for a large one is too long for the broker's thread. */
export function isLarge(tasks: number): boolean {
  return tasks > JOBS_A_SLICE;
}

export class Quoter {
  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly options: QuoterOptions,
  ) {}

  /** Unless the draft is large or refused, this does not yield, so what it grants the next round can promise. */
  *answer(draft: Draft, nowMs: number, wanted: Wanted): Sliced<Answer> {
    const { dispatcher, options } = this;
    if (!isLarge(draft.tasks)) return yield* answerFrom(dispatcher.engine, draft, nowMs, wanted);
    return yield* waitFor(() => options.quoteOnCopy({ copy: dispatcher.copy(), draft, wanted }));
  }
}

export function intakeMs({ tasks }: Draft): number {
  return Math.ceil(tasks * INTAKE_MS_A_TASK);
}

export function* answerFrom(
  engine: Engine,
  { spec, tasks }: Draft,
  nowMs: number,
  wanted: Wanted,
): Sliced<Answer> {
  const specs = Array.from({ length: tasks }, (_, index) => ({ ...spec, id: `new.${index}` }));
  const quote = wanted.forecast ? fullQuote(engine, specs, nowMs) : engine.quote(specs, nowMs);
  const { refusal } = quote;
  const answer = {
    ...outlineOf(quote),
    policyPromises: engine.makesPromises,
    refusal: refusal ? whyRefused(refusal) : null,
  };
  if (!refusal || !wanted.offers) return { ...answer, offers: [] };
  const search = searchOffers(engine, specs, nowMs, TIME_TO_ANSWER_MS);
  for (let step = search.next(); ; step = search.next()) {
    if (step.done) return { ...answer, offers: step.value.map(offerOf) };
    yield 0;
  }
}

function whyRefused({ by, reason }: Refusal): string {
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

function offerOf({ changes: { deadlineMs, budget }, quote }: FoundOffer): CounterOffer {
  return { changes: { deadline: isoOrNull(deadlineMs) ?? undefined, budget }, ...outlineOf(quote) };
}
