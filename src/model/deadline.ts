import { badInput } from './errors.ts';
import { parseLocalTime } from './local-time.ts';
import { parseDuration } from './units.ts';

const ISO_TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[-+]\d\d:?\d\d)?$/;

/** Reads `3h` (from now), a local time such as `5pm` or `tomorrow 9:00`, or an ISO time, as a point in time. */
export function parseDeadline(text: string, nowMs: number): number {
  const dateMs = parseLocalTime(text, nowMs) ?? parseIsoTime(text);
  if (dateMs !== undefined) return dateMs;
  // With a colon it could be a duration or a time of day, and the two are hours apart.
  if (/[-:]|[ap]m$/i.test(text) || !/^\d/.test(text)) {
    throw badInput(
      `"${text}" is not a deadline; write it like 3h, 17:00, 5pm, "tomorrow 9:00" or 2030-01-31T17:00`,
    );
  }
  return nowMs + parseDuration(text);
}

/** A time with no zone is local. */
function parseIsoTime(text: string): number | undefined {
  const match = ISO_TIME.exec(text);
  if (!match) return undefined;
  const [, day = '', time = '', zone = ''] = match;
  const ms = Date.parse(`${day}T${time}${zone}`);
  // Date.parse rolls 30 February over into March.
  if (Number.isNaN(ms) || !new Date(day).toISOString().startsWith(day)) {
    throw badInput(`"${text}" is not a real date`);
  }
  return ms;
}
