import type { Command } from 'commander';
import type { JobNeeds } from '../../api/schemas.ts';
import { OPTION_ROWS, optionsIn, type JobOptions } from '../../model/option-syntax.ts';
import { requireUtf8Directory, requireUtf8Variables } from '../submit/not-utf8.ts';
import { flag, list } from './options.ts';

export function withNeedFlags(command: Command): Command {
  for (const { name, value, help, negation, parse } of OPTION_ROWS) {
    const read = parse === 'list' ? list : flag((text) => parse(text, Date.now()));
    if (value) command.option(`--${name} <${value}>`, help, read as (text: string) => unknown);
    else command.option(`--${name}`, help);
    if (negation) command.option(`--no-${name}`, negation);
  }
  return command;
}

/** Its type fails to compile if the API has an option that has no flag. */
export const needsOf: (flags: object) => Pick<JobOptions, keyof JobNeeds> = optionsIn;

interface SubmitterContext {
  readonly directory: string;
  readonly environment: Record<string, string>;
  readonly umask: number;
}

/** Where the command was typed, and with what variables and umask. The broker's token stays behind. */
export function submitterContext(): SubmitterContext {
  requireUtf8Directory();
  requireUtf8Variables('GRIDLARK_TOKEN');
  const environment = { ...process.env } as Record<string, string>;
  delete environment.GRIDLARK_TOKEN;
  // It can be read only by setting it.
  const umask = process.umask(0o077);
  process.umask(umask);
  return { directory: process.cwd(), environment, umask };
}
