/** Dates as logs and spreadsheets write them. One with no zone is read as UTC, so every machine reads it alike. */
import { badInput } from '../model/errors.ts';

export interface Moment {
  readonly ms: number;
  readonly zoned: boolean;
}

const ADVICE = 'write dates like 2024-01-31 17:00';

const MONTHS = 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ');

/** Three parts in any order, then perhaps a time, AM or PM, and a zone. */
const DATE =
  /^(\d{1,4}|[a-z]{3,9})([-/. ])(\d\d?|[a-z]{3,9}),?\2(\d{1,4})(?:(?:T|,?\s+)(\d\d?):(\d\d(?::\d\d(?:[.,]\d+)?)?)\s?([ap]m)?\s?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$/i;

/**
 * Reads a date, and gives nothing for other text. `01/02/2024` is read as the other dates are written, and
 * refused if they do not say.
 */
export function dateReader(dates: () => Iterable<string>): (text: string) => Moment | undefined {
  let dayFirst: boolean | undefined;
  return (text) => {
    const match = DATE.exec(text);
    if (!match) return undefined;
    const [, first = '', mark, second = '', third = '', hour = '0', rest = '00', half, zone] =
      match;
    const yearFirst = /^\d{4}$/.test(first);
    if (!yearFirst && third.length < 4)
      throw badInput(`"${text}" does not show which part is the year; ${ADVICE}`);
    const [year, ...others] = yearFirst ? [first, second, third] : [third, first, second];
    const monthFirst =
      yearFirst ||
      isWord(first) ||
      (!isWord(second) && mark !== '.' && !(dayFirst ??= isDayFirst(text, dates())));
    const [month = '', day = ''] = monthFirst ? others : others.reverse();
    const monthNumber = isWord(month) ? MONTHS.indexOf(month.slice(0, 3).toLowerCase()) + 1 : month;
    const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : hour;
    const offset = zone && /\d/.test(zone) ? zone.padEnd(5, '0') : 'Z';
    const iso = `${year}-${two(monthNumber)}-${two(day)}T${two(hours)}:${rest.replace(',', '.')}`;
    const ms = Date.parse(iso + offset);
    // Date.parse rolls 30 February over into March.
    if (Number.isNaN(ms) || new Date(iso.slice(0, 10)).getUTCDate() !== Number(day))
      throw badInput(`"${text}" is not a real date`);
    return { ms, zoned: zone !== undefined };
  };
}

function isDayFirst(text: string, dates: Iterable<string>): boolean {
  let [dayFirst, monthFirst] = [false, false];
  for (const date of dates) {
    const [, first, second] = /^(\d\d?)[-/ ](\d\d?)[-/ ]\d{4}/.exec(date) ?? [];
    dayFirst ||= Number(first) > 12;
    monthFirst ||= Number(second) > 12;
  }
  if (dayFirst !== monthFirst) return dayFirst;
  throw badInput(`"${text}" could have its day or its month first; ${ADVICE}`);
}

function isWord(part: string): boolean {
  return !/^\d/.test(part);
}

function two(part: string | number): string {
  return String(part).padStart(2, '0');
}
