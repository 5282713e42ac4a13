import { badInput } from './errors.ts';

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export const MEBIBYTE = 2 ** 20;

const DECIMAL = /^[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i;

/** Stricter than `Number`, which reads an empty string as 0 and `0x10` as 16. */
export function parseNumber(text: string): number {
  const value = Number(text);
  if (!DECIMAL.test(text) || !Number.isFinite(value)) throw badInput(`"${text}" is not a number`);
  return value;
}

export function parseInteger(text: string): number {
  const value = parseNumber(text);
  if (!Number.isSafeInteger(value)) throw badInput(`"${text}" is not a whole number`);
  return value;
}

/** Rounds a cost or a budget to twelve figures, so that 0.1 + 0.2 reads 0.3. */
export function withoutRoundingError(amount: number): number {
  return Number(amount.toPrecision(12));
}

export function positive(value: number): number {
  if (value <= 0) throw badInput('it must be more than 0');
  return value;
}

export function notNegative(value: number): number {
  if (value < 0) throw badInput('it must not be negative');
  return value;
}

/** Words with commas or spaces between them. */
export function parseList(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

export function parsePriority(text: string): number {
  const priority = parseNumber(text);
  if (priority < 0 || priority > 100) throw badInput(`"${text}" is not from 0 to 100`);
  return priority;
}

export function parseBoolean(text: string): boolean {
  if (/^(true|yes|y|1)$/i.test(text)) return true;
  if (/^(false|no|n|0)$/i.test(text)) return false;
  throw badInput(`"${text}" is neither true nor false`);
}

const TIME_UNITS: readonly (readonly [RegExp, number])[] = [
  [/^ms$/, 1],
  [/^s(ec(ond)?s?)?$/, SECOND_MS],
  [/^m(in(ute)?s?)?$/, MINUTE_MS],
  [/^h((ou)?rs?)?$/, HOUR_MS],
  [/^d(ays?)?$/, DAY_MS],
  [/^w(eeks?)?$/, 7 * DAY_MS],
];

/** About 3,000 years: far past any real duration, and small enough that sums of them stay exact. */
const LONGEST_MS = 1e14;

/** Reads `90` (seconds), `1h30m`, `1:30:00`, Python's `1 day, 2:00:00` and Slurm's `1-12:00:00`, as whole milliseconds. */
export function parseDuration(text: string): number {
  const ms = DECIMAL.test(text) ? Number(text) * SECOND_MS : (clockMs(text) ?? unitsMs(text));
  if (ms === undefined) {
    const hint = /^\d+:\d\d$/.test(text)
      ? `it could be hours or minutes, so write ${text}:00 or 0:${text}`
      : 'write it like 90s, 20m, 1h30m or 1:30:00';
    throw badInput(`"${text}" is not a duration; ${hint}`);
  }
  if (Math.abs(ms) > LONGEST_MS) throw badInput(`"${text}" is too long a time`);
  return wholeMs(ms);
}

/** Rounds, but never to zero: a job of 0.1 ms is still a job. */
export function wholeMs(ms: number): number {
  return Math.round(ms) || Math.sign(ms);
}

function clockMs(text: string): number | undefined {
  const match =
    /^()(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)$/.exec(text) ??
    /^(\d+) days?,? (\d\d?):([0-5]\d):([0-5]\d(?:\.\d+)?)$/.exec(text) ??
    /^(\d+)-(\d\d?)(?::([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?$/.exec(text);
  if (!match) return undefined;
  return [DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS].reduce(
    (sum, unitMs, index) => sum + unitMs * Number(match[index + 1] ?? 0),
    0,
  );
}

function unitsMs(text: string): number | undefined {
  const lower = text.toLowerCase();
  if (!/^(?:\d+(?:\.\d+)? ?[a-z]+ ?)+$/.test(lower)) return undefined;
  let sum = 0;
  for (const [, amount, unit = ''] of lower.matchAll(/([\d.]+) ?([a-z]+)/g)) {
    const unitMs = TIME_UNITS.find(([pattern]) => pattern.test(unit))?.[1];
    if (unitMs === undefined) return undefined;
    sum += Number(amount) * unitMs;
  }
  return sum;
}

const SIZE_PREFIXES = 'KMGTP';

/** Reads `4096` (bytes), `512M`, `4G` and `1.5GiB`. Prefixes are powers of 1024, as in Slurm. */
export function parseSize(text: string): number {
  const match = /^(\d+(?:\.\d+)?(?:E\+?\d\d?)?) ?(?:([KMGTP])(?:I?B)?|B)?$/.exec(
    text.toUpperCase(),
  );
  if (!match) throw badInput(`"${text}" is not a size; write it like 512M or 4G`);
  const [, amount, prefix] = match;
  const bytes = Math.round(
    Number(amount) * 1024 ** (prefix ? SIZE_PREFIXES.indexOf(prefix) + 1 : 0),
  );
  if (!Number.isSafeInteger(bytes)) throw badInput(`"${text}" is too large a size`);
  return bytes;
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(1, bytes)) / 10), SIZE_PREFIXES.length);
  return `${Number((bytes / 1024 ** power).toFixed(2))}${SIZE_PREFIXES[power - 1] ?? 'B'}`;
}

/** The two largest units, in a form that `parseDuration` reads: `2.5s`, `4m 10s`, `3d 2h`. */
export function formatDuration(ms: number): string {
  if (ms < SECOND_MS) return ms === 0 ? '0s' : `${Math.round(ms)}ms`;
  if (ms < MINUTE_MS) return `${Number((ms / SECOND_MS).toFixed(1))}s`;
  const step = ms < HOUR_MS ? SECOND_MS : ms < DAY_MS ? MINUTE_MS : HOUR_MS;
  let rest = Math.round(ms / step) * step;
  const parts = Object.entries({ d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS }).flatMap(
    ([unit, unitMs]) => {
      const count = Math.floor(rest / unitMs);
      rest -= count * unitMs;
      return count > 0 ? `${count}${unit}` : [];
    },
  );
  return parts.join(' ');
}

export function formatSeconds(seconds: number): string {
  return formatDuration(seconds * SECOND_MS);
}

/** A job of a few seconds costs so little that its figure would be a row of zeros. */
export const LEAST_COST_SHOWN = 0.01;

export function formatCost(cost: number): string {
  if (cost > 0 && cost < LEAST_COST_SHOWN) return `<${LEAST_COST_SHOWN}`;
  return cost < 1000 ? String(Number(cost.toFixed(2))) : Math.round(cost).toLocaleString('en-US');
}
