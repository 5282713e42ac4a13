import { InvalidArgumentError, type Command } from 'commander';
import { atLeast } from './readers.ts';

export function withPolicyFlags(command: Command): Command {
  return command
    .option(
      '--policy <name>',
      'one of "gridlark policies", or the path of your own module (default: auto)',
    )
    .option('--set <name=value>', 'a parameter of the policy; may be repeated', addSetting)
    .option('--seed <n>', "seeds the policy's random choices (default: 1)", atLeast(0));
}

export function addSetting(
  text: string,
  earlier: Readonly<Record<string, string>> = {},
): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('write it as name=value');
  return { ...earlier, [name]: value };
}
