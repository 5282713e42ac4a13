/** The engine's negotiation, run without blocking the broker. */
import { TIME_TO_ANSWER_MS } from '../../api/offers.ts';
import type { Engine } from '../../engine/engine.ts';
import {
  negotiate,
  type Negotiation,
  type NegotiationOptions,
} from '../../engine/quotes/negotiation.ts';
import type { Searching } from '../../engine/quotes/search.ts';
import type { Json } from '../../model/json.ts';
import { totalOf } from '../../model/total.ts';
import type { KnownGrid } from '../access/access.ts';
import type { BrokerParts, SchedulerParts } from '../broker.ts';
import { taskSpecs, type Draft } from '../engine-specs.ts';
import { conditionsForCopy, type CopiedConditions } from '../fleet/copied-conditions.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import { answerOf, type Answer } from './answers.ts';
import { quoteWholeOn, remove, type WholeAnswer, type WholeQuestion } from './whole-quote.ts';

export interface Negotiated extends Pick<Negotiation, 'verdict' | 'changes'> {
  readonly answer: Answer;
}

interface DraftQuestion extends Partial<Pick<WholeQuestion, 'replaced'>> {
  readonly draft: Draft;
  readonly options: NegotiationOptions;
}

type Question = DraftQuestion | WholeQuestion;

/** A question, and all that another thread needs besides the store to build the same engine. */
export interface QuoteTask extends KnownGrid, Pick<BrokerParts, 'overheads' | 'probeRoot'> {
  readonly question: Question;
  readonly conditions: CopiedConditions;
  readonly policyState: Json | undefined;
  readonly nowMs: number;
}

export type QuoteResult = Negotiated | WholeAnswer;

/** Whether so many jobs are quoted on another thread. A policy answers for all of them in one call. */
export function isLarge(jobs: number): boolean {
  return jobs > JOBS_A_SLICE;
}

export function tasksIn(question: Question): number {
  return totalOf('draft' in question ? [question.draft] : question.drafts, ({ tasks }) => tasks);
}

export class Quoter {
  constructor(private readonly parts: SchedulerParts & Pick<BrokerParts, 'scheduler'>) {}

  /** Quotes a draft. Unless it is large or refused this does not yield, so the next round can promise what it grants. */
  *negotiate(
    draft: Draft,
    options: NegotiationOptions,
    nowMs = this.parts.scheduler.stepMs,
  ): Sliced<Negotiated> {
    if (isLarge(draft.tasks)) return (yield* this.onCopy({ draft, options })) as Negotiated;
    return yield* negotiateOn(this.parts.scheduler.engine, draft, options, nowMs);
  }

  /** As `negotiate`, or as `whole` if there are several drafts, for drafts that would take the place of waiting jobs. */
  *inPlaceOf(
    replaced: readonly string[],
    drafts: readonly Draft[],
    options: NegotiationOptions,
  ): Sliced<Negotiated> {
    const { engine, stepMs } = this.parts.scheduler;
    const [draft] = drafts;
    const copy = isLarge(engine.size) ? undefined : engine.copy()?.engine;
    if (draft && drafts.length === 1) {
      if (!copy) return (yield* this.onCopy({ draft, options, replaced })) as Negotiated;
      remove(replaced, copy, stepMs);
      return yield* negotiateOn(copy, draft, options, stepMs);
    }
    const answer = copy
      ? yield* quoteWholeOn(copy, { drafts, replaced }, stepMs)
      : ((yield* this.onCopy({ drafts, replaced })) as WholeAnswer);
    return { answer, verdict: answer.refusal === null ? 'granted' : 'rejected', changes: {} };
  }

  /** Quotes many drafts as one. That takes longer as the queue grows, too. */
  *whole(question: WholeQuestion): Sliced<WholeAnswer> {
    const { scheduler, clock } = this.parts;
    if (question.replaced.length > 0 || isLarge(tasksIn(question) + scheduler.engine.size))
      return (yield* this.onCopy(question)) as WholeAnswer;
    return yield* quoteWholeOn(scheduler.engine, question, clock.now());
  }

  private onCopy(question: Question): Sliced<QuoteResult> {
    const { scheduler, fleet, clock, overheads, probeRoot, quoteOnCopy } = this.parts;
    return waitFor(() =>
      quoteOnCopy({
        question,
        overheads,
        probeRoot,
        grid: fleet.grid,
        seeingProbe: fleet.seeingProbe,
        conditions: conditionsForCopy(fleet),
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
  const { quote, offers, verdict, changes } = yield* negotiate(engine, taskSpecs(draft), nowMs, {
    ...options,
    checksPromises: true,
    marginMs: TIME_TO_ANSWER_MS,
  });
  return { answer: answerOf(quote, offers, engine), verdict, changes };
}
