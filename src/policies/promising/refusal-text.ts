import type { Job, Quote, Refusal, View } from '../../engine/policy.ts';
import { formatDuration } from '../../model/units.ts';
import { poolsUp } from '../shared/pool-estimates.ts';
import type { Assessment } from './on-time-model.ts';

/** Why a deadline can have neither kind of promise. */
export function whyRefused(
  job: Job,
  view: View,
  forecast: Quote['forecast'],
  assessment: Assessment | undefined,
): Refusal {
  const reason =
    forecast && assessment
      ? `${whyNotFirm(job, view)}; it should finish in about ${formatDuration(forecast.finishMs - view.nowMs)}, and its chance of being on time is ${Math.round(100 * assessment.probability)}%`
      : 'too much of every pool that could run it is faulty, down or drained';
  return { by: 'deadline', reason, temporary: true };
}

/** Why the job got no reservation. It names any cause that a later deadline would not cure. */
function whyNotFirm(job: Job, view: View): string {
  if (poolsUp(job).every((pool) => pool.site.foreignQueue))
    return 'it would wait in a queue that is not ours, where nothing can be reserved';
  if (job.limitMs === Infinity) return 'a job with no limit can have no reservation';
  if (job.array?.maxRunning !== undefined)
    return 'an array that runs so many at a time can have no reservation';
  const ruledOut = job.pools.some((pool) => !pool.site.foreignQueue && !view.canReserve(job, pool));
  return `no reservation is free in time${ruledOut && job.budget < Infinity ? ' where the budget covers the whole limit' : ''}`;
}
