import type { Job, Refusal, View } from '../../engine/policy.ts';
import { poolsUp } from '../shared/pool-estimates.ts';
import type { Assessment } from './assessor.ts';

interface StatedOdds extends Assessment {
  readonly needed: number;
}

/** Why a deadline can have neither kind of promise. The earlier runs are left to the answer's basis. */
export function whyRefused(job: Job, view: View, odds: StatedOdds | undefined): Refusal {
  return { by: 'deadline', reason: reasonFor(job, view, odds), temporary: true };
}

function reasonFor(job: Job, view: View, odds: StatedOdds | undefined): string {
  if (!odds) return 'too much of every pool that could run it is faulty, down or drained';
  const neverFirm = whyNeverFirm(job, view);
  if (job.firm)
    return `${neverFirm ?? 'no reservation is free in time'}, and only a firm promise was asked for`;
  const [stated, bar] = [Math.floor(1000 * odds.chance) / 10, Math.round(1000 * odds.needed) / 10];
  const unlikely = `${causeOf(odds)} its chance of being on time is ${stated}% (a promise needs ${bar}%)`;
  return neverFirm ? `${neverFirm}; ${unlikely}` : unlikely;
}

function causeOf({ doubt, outlook: { job, times, expected } }: Assessment): string {
  if (doubt === 'awaited') return 'a job that it depends on may end too late, so';
  const rule = expected.pool.ruleInTheWay(job, expected.startMs - expected.waitMs);
  if (rule) return `${rule}, so`;
  if (doubt === 'ahead') return 'the work ahead of it may take too long, so';
  if (times.runs > 0) return 'by earlier runs,';
  return `no completed run${job.work ? ` of ${job.work.label}` : ''} shows that it takes less than its limit, so`;
}

/** A cause of having no reservation that a later deadline would not cure. */
function whyNeverFirm(job: Job, view: View): string | undefined {
  if (poolsUp(job).every((pool) => pool.site.foreignQueue))
    return 'it would wait in a queue that is not ours, where nothing can be reserved';
  if (job.limitMs === Infinity) return 'a job with no limit can have no reservation';
  if (job.array?.maxRunning !== undefined)
    return 'an array that runs so many at a time can have no reservation';
  const ruledOut = job.pools.some((pool) => !pool.site.foreignQueue && !view.canReserve(job, pool));
  return ruledOut && job.budget < Infinity
    ? 'no reservation is free in time where the budget covers the whole limit'
    : undefined;
}
