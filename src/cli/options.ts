/** Readers for flags and arguments that several commands share. */
import { InvalidArgumentError, type Command } from 'commander';
import { badInput, messageOf } from '../model/errors.ts';
import { parseInteger } from '../model/units.ts';

/** Has commander report a parser's complaint, with the flag's name. */
export function flag<T>(parse: (text: string) => T): (text: string) => T {
  return (text) => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };
}

export function atLeast(least: number, parse = parseInteger): (text: string) => number {
  return flag((text) => {
    const value = parse(text);
    if (value < least)
      throw badInput(least > 0 ? 'it must be more than 0' : 'it must not be negative');
    return value;
  });
}

/** For a flag that takes a list with commas, or is given several times. */
export function list(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter(Boolean)];
}

export function withExample(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  gridlark ${example}`).join('\n');
  return command.addHelpText('after', `\nExample:\n${lines}`);
}
