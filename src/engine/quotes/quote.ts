import type { Entry } from '../state/entry.ts';
import { whyAllDown, whyImpossible, whyNoPool, whyTooLong } from '../refusals/feasibility.ts';
import type { Policy, Quote, View } from '../policy.ts';
import type { State } from '../state/state.ts';

/** The policy's quote for jobs that have not arrived, unless the engine's own checks refuse them. */
export function quote(jobs: readonly Entry[], state: State, view: View, policy: Policy): Quote {
  for (const job of jobs) {
    const refusal =
      whyNoPool(job, state.pools) ?? whyImpossible(job, state.nowMs) ?? whyAllDown(job);
    if (refusal) return { refusal };
  }
  const refusal = whyTooLong(jobs, state.nowMs);
  // A policy that predicts may know that the jobs take far less than their limits.
  if (refusal && !policy.predictMs) return { refusal };
  const answer = policy.quote?.(jobs, view) ?? {};
  return refusal && !answer.promise && !answer.refusal ? { ...answer, refusal } : answer;
}
