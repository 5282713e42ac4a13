import type { Command } from 'commander';
import type { QuoteRequest } from '../api/schemas.ts';
import { needsOf, withNeedFlags, type NeedFlags } from './need-flags.ts';
import { list } from './options.ts';

/** What `submit` and `quote` both take. */
export interface WorkFlags extends NeedFlags {
  readonly name?: string;
  readonly array?: string;
  readonly after?: string[];
}

export function withWorkFlags(command: Command): Command {
  command.passThroughOptions().option('--name <name>', "(default: the program's)");
  return withNeedFlags(command)
    .option(
      '--array <tasks>',
      'run a task for each number, such as 1-100, or 1-100%10 for ten at a time',
    )
    .option('--after <ids>', 'wait for these jobs to complete', list);
}

export function workOf(flags: WorkFlags): QuoteRequest {
  const { name, array, after } = flags;
  return { ...needsOf(flags), name, array, after };
}
