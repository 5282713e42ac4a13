/** What may be typed after each command, read from the program's own definitions. */
import type { Command } from 'commander';

export interface Word {
  readonly name: string;
  readonly description: string;
}

export interface Flag extends Word {
  readonly takesValue: boolean;
  /** Empty if the value is free. */
  readonly choices: readonly string[];
}

export interface Level {
  /** Such as `gridlark member add`. */
  readonly path: string;
  readonly commands: readonly Word[];
  readonly flags: readonly Flag[];
  /** For its arguments. With none, and no commands, a shell offers files. */
  readonly choices: readonly string[];
}

export function levelsOf(command: Command, path = command.name()): Level[] {
  const help = command.createHelp();
  const commands = help.visibleCommands(command);
  const level = {
    path,
    commands: commands.map((each) => ({ name: each.name(), description: each.description() })),
    flags: help.visibleOptions(command).flatMap((option) =>
      [option.long, option.short].flatMap((name) => {
        const { description, required: takesValue, argChoices: choices = [] } = option;
        return name ? { name, description, takesValue, choices } : [];
      }),
    ),
    choices: command.registeredArguments.flatMap(({ argChoices = [] }) => argChoices),
  };
  return [level, ...commands.flatMap((each) => levelsOf(each, `${path} ${each.name()}`))];
}

export function namesOf(words: readonly Word[]): string[] {
  return words.map(({ name }) => name);
}
