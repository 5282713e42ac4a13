/** Builders for the usual kinds of parameter. */
import { badInput } from '../model/errors.ts';
import { parseDuration, parseInteger, parseNumber } from '../model/units.ts';
import { suggest } from '../model/words.ts';
import type { Parameter } from './definition.ts';

export const real = numeric(parseNumber, 0);
export const whole = numeric(parseInteger, 1);

function numeric(read: (text: string) => number, usualLeast: number) {
  return (
    description: string,
    fallback: number,
    least = usualLeast,
    most = Infinity,
  ): Parameter<number> => ({
    description,
    default: String(fallback),
    parse: (text) => within(read(text), least, most),
  });
}

/** A count that may also be `all`, which reads as `Infinity`. */
export function bound(description: string, fallback: number | 'all'): Parameter<number> {
  return {
    description,
    default: String(fallback),
    parse: (text) => (text === 'all' ? Infinity : within(parseInteger(text), 1, Infinity)),
  };
}

/** Milliseconds. It may also be `never`, which reads as `Infinity`. */
export function period(description: string, fallback: string): Parameter<number> {
  return {
    description,
    default: fallback,
    parse: (text) => (text === 'never' ? Infinity : within(parseDuration(text), 0, Infinity)),
  };
}

/** The first choice is the default. */
export function choice<const Choice extends string>(
  description: string,
  choices: readonly [Choice, ...Choice[]],
): Parameter<Choice> {
  return {
    description,
    default: choices[0],
    parse(text) {
      const chosen = choices.find((known) => known === text);
      if (chosen === undefined)
        throw badInput(`"${text}" is not a choice; ${suggest(text, choices)}`);
      return chosen;
    },
  };
}

function within(value: number, least: number, most: number): number {
  if (value >= least && value <= most) return value;
  throw badInput(
    most === Infinity ? `it must be at least ${least}` : `it must be from ${least} to ${most}`,
  );
}
