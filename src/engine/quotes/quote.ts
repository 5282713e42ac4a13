import type { JobSpec } from '../../model/job.ts';
import { formatDuration } from '../../model/units.ts';
import type { Engine } from '../engine.ts';
import { basisOf, firmBasis, withGuessedWait } from '../forecast/expectation.ts';
import type { Entry } from '../state/entry.ts';
import { whyAllDown, whyImpossible, whyNoPool, whyTooLong } from '../refusals/feasibility.ts';
import { notYet } from '../refusals/filters.ts';
import type { Policy, Quote, View } from '../policy.ts';
import type { State } from '../state/state.ts';

/** The policy's quote for jobs that have not arrived, unless the engine's own checks refuse them. */
export function quote(jobs: readonly Entry[], state: State, view: View, policy: Policy): Quote {
  const answer = answerFor(jobs, state, view, policy);
  const [first] = jobs;
  if (!first) return answer;
  const isFirm = answer.promise?.kind === 'firm';
  const ofRun = basisOf(first, policy);
  const basis = isFirm ? firmBasis(ofRun) : withGuessedWait(ofRun, first, answer.forecast?.pool);
  // A job that is held is answered when it is released.
  if (!first.firm || first.hold || isFirm || answer.refusal)
    return { ...answer, chance: answer.promise?.probability ?? answer.chance, basis };
  if (!policy.quote)
    return { refusal: notYet('deadline', "the broker's policy makes no promises") };
  const reason = answer.openEnd ?? 'a firm promise needs a reservation, and it can have none';
  return { refusal: notYet('deadline', reason), basis };
}

/**
 * The verdict with the full forecast in place of the policy's estimate. A refused deadline is told when the
 * jobs would end. A likely promise is refused after all if that is too late.
 */
export function withForecast(
  verdict: Quote,
  engine: Engine,
  specs: readonly JobSpec[],
  nowMs: number,
): Quote {
  const { refusal, promise, basis } = verdict;
  if (refusal && !verdict.forecast) return verdict;
  const forecast = engine.forecast(specs, nowMs, verdict.forecast);
  const isLate =
    forecast && specs.every(({ deadlineMs = Infinity }) => forecast.finishMs > deadlineMs);
  if (isLate && promise?.kind === 'likely') {
    const reason = `after the jobs ahead of it, it should finish in about ${formatDuration(forecast.finishMs - nowMs)}`;
    return { refusal: notYet('deadline', reason), forecast, basis };
  }
  if (refusal?.by !== 'deadline' || !forecast) return { ...verdict, forecast };
  const reason = `${refusal.reason}; it should finish in about ${formatDuration(forecast.finishMs - nowMs)}`;
  return { ...verdict, forecast, refusal: { ...refusal, reason } };
}

/**
 * The run time that the policy predicts from like runs, if the job's limit would stop it sooner in every pool.
 * @param unlimited the job without its limit, since no prediction exceeds a limit.
 */
export function runBeyondLimitMs(
  unlimited: Entry,
  limitMs: number,
  policy: Policy,
): number | undefined {
  if (!policy.predictMs || !policy.evidenceFor?.(unlimited)) return undefined;
  // A slow pool stretches the limit as much as the run.
  const speed = unlimited.pools.reduce((most, pool) => Math.max(most, pool.speed), 1);
  const runMs = Math.round(policy.predictMs(unlimited) / speed);
  return runMs > limitMs ? runMs : undefined;
}

function answerFor(jobs: readonly Entry[], state: State, view: View, policy: Policy): Quote {
  for (const job of jobs) {
    const refusal =
      whyNoPool(job, state.pools) ?? whyImpossible(job, state.nowMs) ?? whyAllDown(job);
    if (refusal) return { refusal };
  }
  for (const job of jobs) {
    const openEnd = state.dependencies.openEnds.why(job);
    if (openEnd) return { openEnd };
  }
  const tooLong = whyTooLong(jobs, state.nowMs);
  // A policy that predicts may know that the jobs take far less than their limits.
  if (tooLong && !policy.predictMs) return { refusal: tooLong };
  const answer = policy.quote?.(jobs, view) ?? {};
  if (!tooLong || answer.promise) return answer;
  // The limits are the plainest cause, so they come first.
  const reason = [tooLong.reason, answer.refusal?.reason].filter(Boolean).join('; ');
  return { ...answer, refusal: { ...tooLong, reason } };
}
