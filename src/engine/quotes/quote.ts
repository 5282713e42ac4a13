import { formatDuration } from '../../model/units.ts';
import { basisOf, firmBasis, type Expectation } from '../forecast/expectation.ts';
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
  const basis = isFirm ? firmBasis(basisOf(first, policy)) : basisOf(first, policy);
  if (!first.firm || isFirm || answer.refusal)
    return { ...answer, chance: answer.promise?.probability ?? answer.chance, basis };
  const reason = policy.quote
    ? 'it can have no reservation'
    : "the broker's policy makes no promises";
  return { refusal: notYet('deadline', `no promise can be firm: ${reason}`), basis };
}

/** The quote with this forecast in place of the policy's estimate. A refused deadline is told when the jobs would end. */
export function withForecast(
  quote: Quote,
  forecast: Expectation | undefined,
  nowMs: number,
): Quote {
  const { refusal } = quote;
  if (refusal?.by !== 'deadline' || !forecast) return { ...quote, forecast };
  const reason = `${refusal.reason}; it should finish in about ${formatDuration(forecast.finishMs - nowMs)}`;
  return { ...quote, forecast, refusal: { ...refusal, reason } };
}

function answerFor(jobs: readonly Entry[], state: State, view: View, policy: Policy): Quote {
  for (const job of jobs) {
    const refusal =
      whyNoPool(job, state.pools) ?? whyImpossible(job, state.nowMs) ?? whyAllDown(job);
    if (refusal) return { refusal };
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
