/** Readers for flags and arguments that several commands share. */
import { InvalidArgumentError, type Command } from 'commander';
import { messageOf } from '../../model/errors.ts';
import { notNegative, parseInteger, parseList, positive } from '../../model/units.ts';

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

export function atLeast(least: 0 | 1, parse = parseInteger): (text: string) => number {
  const check = least === 0 ? notNegative : positive;
  return flag((text) => check(parse(text)));
}

/** For a flag that takes a list with commas, or is given several times. */
export function list(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, ...parseList(text)];
}

export function withExample(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  gridlark ${example}`).join('\n');
  return command.addHelpText('after', `\nExample:\n${lines}`);
}
