import type { Counts } from '../api/dashboard.ts';
import { DAY_MS, formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from '../model/units.ts';

/** The broker's messages are written to follow a colon. */
export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? '' : '.'}`;
}

/** `in 5m`, `now` or `3h 10m ago`: coarse enough to stay still while it is read. */
export function relative(ms: number): string {
  const size = Math.abs(ms);
  const stepMs = size < MINUTE_MS ? SECOND_MS : size < 12 * HOUR_MS ? MINUTE_MS : HOUR_MS;
  if (size < 2 * SECOND_MS) return 'now';
  const text = formatDuration(Math.round(size / stepMs) * stepMs);
  return ms > 0 ? `in ${text}` : `${text} ago`;
}

/** The time of day, and the date too if that could be in doubt. */
export function clockTime(ms: number, nowMs: number): string {
  const near = Math.abs(ms - nowMs) < DAY_MS / 2;
  return new Date(ms).toLocaleString(undefined, {
    ...(near ? { second: '2-digit' } : { month: 'short', day: 'numeric' }),
    hour: '2-digit',
    minute: '2-digit',
    hourCycle: 'h23',
  });
}

export function placeOf({ site, pool }: { site: string | null; pool: string | null }) {
  return site === null ? null : `${site}/${pool ?? ''}`;
}

export function total(counts: Partial<Counts>): number {
  return Object.values(counts).reduce((sum, count) => sum + count, 0);
}
