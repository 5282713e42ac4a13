/** A point in time as Slurm writes one, in the local zone. */
import { badInput } from '../model/errors.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../model/units.ts';

const UNITS = {
  seconds: SECOND_MS,
  minutes: MINUTE_MS,
  hours: HOUR_MS,
  days: DAY_MS,
  weeks: 7 * DAY_MS,
};
const HOURS = { midnight: 0, elevenses: 11, noon: 12, fika: 15, teatime: 16 };

const ISO_DAY = /(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)/;
const SHORT_DAY = /(?<month>\d\d)[/.]?(?<day>\d\d)(?:[/.]?(?<year>\d\d))?/;
const CLOCK = /(\d\d?):([0-5]\d)(?::([0-5]\d))? *(am|pm)?/;

export function parseInstant(written: string, nowMs: number): number {
  const invalid = () =>
    badInput('it is not a time as Slurm writes one, such as now+2hours, 17:00 or 2030-01-31T17:00');
  let text = written.toLowerCase();
  const [isRelative, count = 0, unit = ''] = /^now(?: *\+ *(\d{1,9}) *([a-z]*))?$/.exec(text) ?? [];
  if (isRelative) {
    const [, unitMs] = Object.entries(UNITS).find(([name]) => name.startsWith(unit)) ?? [];
    if (!unitMs) throw invalid();
    return nowMs + Number(count) * unitMs;
  }

  const take = (pattern: RegExp) => {
    const match = pattern.exec(text);
    if (match) text = text.replace(match[0], ' ');
    return match;
  };
  const named = take(new RegExp(Object.keys(HOURS).join('|')))?.[0] as
    keyof typeof HOURS | undefined;
  const [hasClock, hours = 0, minutes = 0, seconds = 0, half] = take(CLOCK) ?? [];
  const dayWord = take(/today|tomorrow/)?.[0];
  const stated = (take(ISO_DAY) ?? take(SHORT_DAY))?.groups;
  const hour = named ? HOURS[named] : half ? (+hours % 12) + (half === 'pm' ? 12 : 0) : +hours;
  if (!/^[\st-]*$/.test(text) || hour > 23 || !(named ?? hasClock ?? dayWord ?? stated))
    throw invalid();

  const date = new Date(nowMs);
  if (stated) {
    const year = stated.year ? Number(stated.year.padStart(4, '20')) : date.getFullYear();
    date.setFullYear(year, Number(stated.month) - 1, Number(stated.day));
    if (date.getMonth() !== Number(stated.month) - 1) throw invalid();
  }
  date.setHours(hour, +minutes, +seconds, 0);
  // What is left unsaid is the next that is still to come.
  const isPast = date.getTime() <= nowMs;
  if (dayWord === 'tomorrow' || (isPast && !dayWord && !stated)) date.setDate(date.getDate() + 1);
  else if (isPast && stated && !stated.year) date.setFullYear(date.getFullYear() + 1);
  return date.getTime();
}
