/** What a backtest found, as both the terminal and the report say it. */
import { QUOTED, type BacktestSummary, type WaitScore } from '../model/backtest.ts';
import { plural } from '../model/words.ts';
import { formatShare } from './charts/format.ts';

type Bound = WaitScore['bounds'][number];

/** With fewer, the 99% bound is expected to fail under ten times. */
const ENOUGH_JOBS = 1000;

/** It is judged as it is shown, to a tenth of a point. */
export function fellShort({ level, held }: Bound): boolean {
  return held < level && formatShare(held) !== formatShare(level);
}

export function headlineOf({ bounds, jobs }: WaitScore): string {
  const bound = bounds[QUOTED]!;
  const verdict = fellShort(bound) ? ', which is less often than stated' : '';
  return `The ${formatShare(bound.level)} bound held for ${formatShare(bound.held)} of ${plural(jobs, 'job')}${verdict}.`;
}

/** What the headline leaves unsaid about the bounds. */
export function shortfallsOf({ bounds }: WaitScore): string[] {
  if (!bounds.some(fellShort)) return ['Every bound held at least as often as stated.'];
  const others = bounds
    .filter((bound, index) => index !== QUOTED && fellShort(bound))
    .map(
      ({ level, held }) =>
        `The ${formatShare(level)} bound held less often than stated: ${formatShare(held)}.`,
    );
  return [
    ...others,
    'Jobs are often late together, so chance alone can put a bound a point short.',
  ];
}

export function caveatsOf({ scored, firstTenth, eligibleLater }: BacktestSummary): string[] {
  return [
    `The first tenth, ${plural(firstTenth.jobs, 'job')}, is scored apart, since the model starts with no history.`,
    scored.jobs + firstTenth.jobs < ENOUGH_JOBS &&
      `So few jobs say little; take a log of ${plural(ENOUGH_JOBS, 'job')} or more.`,
    eligibleLater > 0 &&
      `For ${plural(eligibleLater, 'job')} with a hold, a dependency or a begin time, the wait counts from Eligible.`,
  ].filter((text) => text !== false);
}
