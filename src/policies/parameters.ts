/** Builders for the usual kinds of parameter. */
import { badInput } from '../model/errors.ts';
import { parseInteger } from '../model/units.ts';
import type { Parameter } from './definition.ts';

/** A count that may also be `all`, which reads as `Infinity`. */
export function bound(description: string, fallback: number | 'all'): Parameter<number> {
  return {
    description,
    default: String(fallback),
    parse: (text) => (text === 'all' ? Infinity : within(parseInteger(text), 1, Infinity)),
  };
}

function within(value: number, least: number, most: number): number {
  if (value >= least && value <= most) return value;
  throw badInput(
    most === Infinity ? `it must be at least ${least}` : `it must be from ${least} to ${most}`,
  );
}
