import { submissionsOf } from '../../model/array.ts';
import type { Decision } from '../decision.ts';
import type { QueueForecast } from '../forecast/queue-forecast.ts';
import type { Job } from '../policy.ts';

/**
 * The jobs of a round's likely promises that the forecast shows to be late, each with the rest of its array. Odds rest
 * on an estimate, which may serve the queue in another order than the policy does.
 */
export function promisedButLate(
  decisions: readonly Decision[],
  forecast: QueueForecast,
  nowMs: number,
): Job[] {
  const promised = decisions.flatMap((each) =>
    each.type === 'promise' && each.promise.kind === 'likely' ? each.job : [],
  );
  const isLate = ({ id, deadlineMs }: Job) => (forecast.of(id, nowMs)?.finishMs ?? 0) > deadlineMs;
  return submissionsOf(promised)
    .filter((jobs) => jobs.some(isLate))
    .flat();
}
