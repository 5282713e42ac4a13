import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Command } from './protocol.ts';

/**
 * Takes the setup, the command, and last the descriptor that `Command.hasSetup` describes. That moves
 * to a number which a setup is unlikely to use, and the command runs only if the write to it succeeds.
 */
const SCRIPT = [
  'gridlark=("${@:1:$#-1}")',
  'eval "exec 97>&${!#} ${!#}>&-"',
  'set -e --',
  'eval "${gridlark[0]}"',
  'builtin echo >&97 && exec -- "${gridlark[@]:1}" 97>&-',
].join('; ');

/** The site's own, since a job's PATH may lack it. */
let bash: string | undefined;

/** The command stays a list of arguments, which the shell passes on without reading. */
export function afterSetup(
  setup: string,
  command: readonly string[],
): Pick<Command, 'command' | 'hasSetup'> {
  bash ??= process.env.PATH?.split(delimiter)
    .map((directory) => resolve(directory, 'bash'))
    .find((path) => existsSync(path));
  // The shell's complaints begin with the name that it is given here.
  const words = [bash ?? 'bash', '-c', SCRIPT, "the site's setup", setup, ...command];
  return { command: words, hasSetup: true };
}
