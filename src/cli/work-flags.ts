import type { Command } from 'commander';
import type { QuoteRequest } from '../api/schemas.ts';
import { needsOf, withNeedFlags, type NeedFlags } from './need-flags.ts';
import { list } from './options.ts';

/** What `submit` and `quote` both take. */
export interface WorkFlags extends NeedFlags {
  readonly name?: string;
  readonly array?: string;
  readonly after?: string[];
  readonly input?: string[];
  readonly output?: string[];
}

export function withWorkFlags(command: Command): Command {
  command.passThroughOptions().option('--name <name>', "(default: the program's)");
  return withNeedFlags(command)
    .option(
      '--array <tasks>',
      'run a task for each number, such as 1-100, or 1-100%10 for ten at a time',
    )
    .option('--after <ids>', 'wait for these jobs to complete', list)
    .option('--input <path>', 'a file or directory to carry to the site; repeat for more', each)
    .option('--output <path>', "one to bring back; in an array, {task} is the task's number", each);
}

export function workOf(flags: WorkFlags): QuoteRequest {
  const { name, array, after, input: inputs, output: outputs } = flags;
  return { ...needsOf(flags), name, array, after, inputs, outputs };
}

/** A file's name may hold a comma, so paths are not given as lists. */
function each(path: string, earlier: string[] = []): string[] {
  return [...earlier, path];
}
