import type { Downtime } from '../../model/conditions.ts';
import type { WaitForecast } from './forecast.ts';

/** The first time from `fromMs` at which a job with this limit would reach into no downtime. They are in order. */
export function firstClearMs(downtimes: readonly Downtime[], limitMs: number, fromMs: number) {
  return downtimes.reduce(
    (atMs, { startMs, endMs }) => (atMs + limitMs > startMs && atMs < endMs ? endMs : atMs),
    fromMs,
  );
}

/** A wait that begins at `fromMs`, where a start that would reach into a downtime is put off until that ends. */
export function aroundDowntimes(
  wait: WaitForecast,
  downtimes: readonly Downtime[],
  limitMs: number,
  fromMs: number,
): WaitForecast {
  const lastClearMs = (byMs: number) =>
    downtimes.reduceRight(
      (atMs, { startMs, endMs }) => (atMs < endMs ? Math.min(atMs, startMs - limitMs) : atMs),
      byMs,
    );
  return {
    chanceWithin(waitMs) {
      const clearMs = lastClearMs(fromMs + waitMs) - fromMs;
      return clearMs < 0 ? 0 : wait.chanceWithin(clearMs);
    },
    boundMs: (chance) => firstClearMs(downtimes, limitMs, fromMs + wait.boundMs(chance)) - fromMs,
  };
}
