/** A forecast as users are given it. */
import { formatDuration, wholeMs } from '../../model/units.ts';
import type { Job, Policy, Pool, Quote } from '../policy.ts';
import { asPoolState, costOf } from '../state/pool.ts';
import type { ExpectedRun } from './expected-run.ts';

/** Where and when a job should run, and what that should cost. For several jobs, the whole of them. */
export type Expectation = NonNullable<Quote['forecast']>;

/** @param predictedMs the job's run time at speed 1. */
export function expectationOf(
  job: Job,
  { pool, startMs, finishMs }: ExpectedRun,
  predictedMs: number,
  price = pool.price,
): Expectation {
  const cost = costOf(price, pool.chargedCpus(job), wholeMs(predictedMs / pool.speed));
  return { pool, startMs, finishMs, cost: Math.min(cost, job.budget) };
}

/** Combines forecasts into the first start, last finish and total cost. Undefined if any part is unknown. */
export function together(parts: readonly (Expectation | undefined)[]): Expectation | undefined {
  if (parts.length === 0) return undefined;
  return parts.reduce(
    (whole, part) =>
      whole &&
      part && {
        pool: part.startMs < whole.startMs ? part.pool : whole.pool,
        startMs: Math.min(whole.startMs, part.startMs),
        finishMs: Math.max(whole.finishMs, part.finishMs),
        cost: whole.cost + part.cost,
      },
  );
}

const LIMIT = 'your limit';

/** What a job's predicted run time rests on, in words. */
export function basisOf(job: Job, policy: Policy, ranMs = 0): string {
  const evidence = policy.evidenceFor?.(job, ranMs);
  if (evidence) return evidence;
  if (job.limitMs < Infinity) return LIMIT;
  if (ranMs >= job.estimateMs) return 'a guess that it is half done, since it has no limit';
  return `a guess of ${formatDuration(job.estimateMs)}, since it has no limit`;
}

/** A firm promise rests on the limit, whatever the prediction rests on. */
export function firmBasis(basis: string): string {
  return basis === LIMIT ? LIMIT : `${LIMIT}; the expected times rest on ${basis}`;
}

export function withGuessedWait(basis: string, job: Job, pool: Pool | undefined): string {
  const isGuess = pool && asPoolState(pool).foreign?.model.evidenceFor(job).isGuessing;
  return isGuess
    ? `${basis}; the wait in ${pool.label} is a guess, since few jobs have been seen there`
    : basis;
}
