import type { Job, Refusal, View } from '../../engine/policy.ts';
import { poolsUp } from '../shared/pool-estimates.ts';

interface StatedOdds {
  readonly chance: number;
  readonly needed: number;
  /** The earlier runs that they rest on, in words. */
  readonly evidence: string | undefined;
}

/** Why a deadline can have neither kind of promise. */
export function whyRefused(job: Job, view: View, odds: StatedOdds | undefined): Refusal {
  const reason = odds
    ? [
        whyNotFirm(job, view),
        job.firm ? 'only a firm promise was asked for' : whyNotLikely(job, odds),
      ]
    : ['too much of every pool that could run it is faulty, down or drained'];
  return { by: 'deadline', reason: reason.join('; '), temporary: true };
}

function whyNotLikely({ work }: Job, { chance, needed, evidence }: StatedOdds): string {
  const [stated, bar] = [Math.floor(1000 * chance) / 10, Math.round(1000 * needed) / 10];
  const odds = `its chance of being on time is ${stated}%, and a promise needs ${bar}%`;
  if (evidence) return `by ${evidence}, ${odds}`;
  return `no completed run${work?.label ? ` of ${work.label}` : ''} shows that it takes less than its limit, so ${odds}`;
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
