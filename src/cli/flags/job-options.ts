import type { Command } from 'commander';
import type { JobNeeds } from '../../api/schemas.ts';
import { OPTION_ROWS, optionsIn, type JobOptions } from '../../model/option-syntax.ts';
import { flag, list } from './options.ts';

export function withJobOptionFlags(command: Command): Command {
  for (const { name, value, help, negation, parse } of OPTION_ROWS) {
    const read = parse === 'list' ? list : flag((text) => parse(text, Date.now()));
    if (value) command.option(`--${name} <${value}>`, help, read as (text: string) => unknown);
    else command.option(`--${name}`, help);
    if (negation) command.option(`--no-${name}`, negation);
  }
  return command;
}

/** The job options among parsed flags. Its type fails to compile if the API has an option with no flag. */
export const needsOf: (flags: object) => Pick<JobOptions, keyof JobNeeds> = optionsIn;
