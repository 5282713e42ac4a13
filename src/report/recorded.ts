/** What a log says really happened, as both the terminal and the report show it. */
import type { Recorded } from '../model/results.ts';
import { formatSeconds } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { formatOf, type Measure } from './ranking.ts';

/** A log that records waits has no deadlines and no prices. */
export function recordedCell(
  recorded: Recorded,
  measure: Measure,
  formatNumber: (value: number) => string,
): string {
  const value = {
    missed: undefined,
    slowdown: recorded.meanBoundedSlowdown,
    'mean-wait': recorded.meanWait,
    'max-wait': recorded.maxWait,
    makespan: recorded.makespan,
    cost: undefined,
  }[measure];
  return value === undefined ? '-' : formatOf(measure, formatNumber)(value);
}

export function distanceFromRecord({ jobs, meanWait, easy }: Recorded): string {
  const percent = Math.round(100 * (easy.meanWait / meanWait - 1));
  const gap =
    Number.isFinite(percent) && percent !== 0
      ? ` (${Math.abs(percent).toLocaleString('en-US')}% ${percent < 0 ? 'shorter' : 'longer'})`
      : '';
  return (
    `The log records the waits of ${plural(jobs, 'job')}, with a mean of ${formatSeconds(meanWait)}. ` +
    `Simulated easy gives them ${formatSeconds(easy.meanWait)}${gap}, ` +
    `and is off by ${formatSeconds(easy.error.median)} for the median job.`
  );
}
