/** Times of day as people say them, in the local time zone. */
import { DAY_MS, MINUTE_MS } from './units.ts';

const WEEKDAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const DAY = 'today|tomorrow|(?:sun|mon|tue|wed|thu|fri|sat)[a-z]*';
const DAY_AND_TIME = new RegExp(`^(?:(${DAY}),? (?:at )?)?(.+?)(?: (${DAY}))?$`);

/**
 * Reads `17:00`, `5:30 pm`, `noon`, `tomorrow 9am` or `friday 17:00`. With no day, or a day of the week, it is
 * the next such time. Undefined if the text is none of these.
 */
export function parseLocalTime(text: string, nowMs: number): number | undefined {
  const words = text.trim().toLowerCase().replace(/\s+/g, ' ');
  const [, before, time = '', after] = DAY_AND_TIME.exec(words) ?? [];
  const minutes = minutesOf(time);
  if (minutes === undefined || (before && after)) return undefined;
  const now = new Date(nowMs);
  const times = daysAhead(before ?? after, now).flatMap((days) => timesAt(now, days, minutes));
  // `today 9:00` may have passed, and is then refused as any past deadline is.
  return times.find((ms) => ms > nowMs) ?? times[0];
}

/** Since the day began. Midnight is its end. */
function minutesOf(time: string): number | undefined {
  if (time === 'noon') return 12 * 60;
  if (time === 'midnight') return 24 * 60;
  const [, hour, minute = 0, half] =
    /^([01]?\d|2[0-3]):([0-5]\d)$/.exec(time) ??
    /^(0?[1-9]|1[0-2])(?:[:.]([0-5]\d))? ?([ap])\.?m\.?$/.exec(time) ??
    [];
  if (hour === undefined) return undefined;
  const hours = half ? (Number(hour) % 12) + (half === 'p' ? 12 : 0) : Number(hour);
  return 60 * hours + Number(minute);
}

/** The days that may be meant, counted from today. */
function daysAhead(day: string | undefined, now: Date): number[] {
  if (day === undefined) return [0, 1];
  if (day === 'today') return [0];
  if (day === 'tomorrow') return [1];
  const weekday = WEEKDAYS.findIndex((name) => name.startsWith(day));
  const days = (weekday - now.getDay() + 7) % 7;
  return weekday < 0 ? [] : [days, days + 7];
}

/** When the clock shows a time on a day. It does so twice in the hour in which it is put back. */
function timesAt(now: Date, days: number, minutes: number): number[] {
  const first = new Date(now.getFullYear(), now.getMonth(), now.getDate() + days, 0, minutes);
  const laterOffset = new Date(first.getTime() + DAY_MS).getTimezoneOffset();
  const putBackMs = (laterOffset - first.getTimezoneOffset()) * MINUTE_MS;
  const second = new Date(first.getTime() + putBackMs);
  const isRepeated = putBackMs > 0 && second.getTimezoneOffset() === laterOffset;
  return (isRepeated ? [first, second] : [first]).map(Number);
}
