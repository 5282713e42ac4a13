/** One answer for many drafts that may wait for each other. Question and answer can be sent between threads. */
import { TIME_TO_ANSWER_MS } from '../../api/offers.ts';
import type { Engine } from '../../engine/engine.ts';
import { quotePipeline, type PipelineOptions } from '../../engine/quotes/pipeline.ts';
import type { Searching } from '../../engine/quotes/search.ts';
import { submissionIdOf } from '../../model/array.ts';
import { nameOf } from '../attempts/launch.ts';
import { taskSpecs, type Draft } from '../engine-specs.ts';
import type { PoolName } from '../store/records.ts';
import { answerOf, type Answer } from './answers.ts';

export interface WholeQuestion extends Pick<PipelineOptions, 'deadlineMs' | 'firm'> {
  /** In the order of admission. */
  readonly drafts: readonly Draft[];
  /** The jobs that would make way for them, in the order of submission. Only a copy of the engine may lose those. */
  readonly replaced: readonly string[];
}

/** One task of a draft, in the chain that decides the end. */
export interface Link extends PoolName {
  readonly id: string;
  readonly startMs: number;
  readonly finishMs: number;
}

export interface WholeAnswer extends Answer {
  readonly refusedName: string | null;
  readonly links: readonly Link[];
}

export function* quoteWholeOn(
  engine: Engine,
  { drafts, replaced, deadlineMs, firm }: WholeQuestion,
  nowMs: number,
): Searching<WholeAnswer> {
  if (drafts.length === 0) return { ...answerOf({}, [], engine), refusedName: null, links: [] };
  remove(replaced, engine, nowMs);
  const all = drafts.flatMap(taskSpecs);
  const own = new Set(all.flatMap((spec) => [spec.id, submissionIdOf(spec)]));
  // A running job may have ended since the drafts were made.
  const isAwaited = (id: string) => own.has(id) || engine.has(id);
  const specs = all.map((spec) =>
    spec.after?.every(isAwaited) ? spec : { ...spec, after: spec.after?.filter(isAwaited) },
  );
  const options = { deadlineMs, firm, marginMs: TIME_TO_ANSWER_MS };
  const { chain, offer, ...quote } = yield* quotePipeline(engine, specs, nowMs, options);
  const offers = offer ? [{ changes: { deadlineMs: offer.deadlineMs }, quote: offer.quote }] : [];
  const links = chain.map((link) => ({ ...link, ...nameOf(link.pool) }));
  return { ...answerOf(quote, offers, engine), refusedName: quote.refusal?.name ?? null, links };
}

/** Takes jobs out of a copy of the engine, to make way for drafts. */
export function remove(ids: readonly string[], engine: Engine, nowMs: number): void {
  for (const id of ids.toReversed()) if (engine.job(id)) engine.onEnd(id, 'cancelled', nowMs);
}
