import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Command } from './protocol.ts';

/**
 * A bash script. Its arguments are the setup, the command, and the descriptor of `Command.hasSetup`. That
 * moves to a number which a setup is unlikely to use, and the command runs only if the write to it succeeds.
 */
const SCRIPT = [
  'gridlark=("${@:1:$#-1}")',
  'eval "exec 97>&${!#} ${!#}>&-"',
  'set -e --',
  'eval "${gridlark[0]}"',
  'builtin echo >&97 && exec -- "${gridlark[@]:1}" 97>&-',
].join('; ');

/** The path of bash, from the broker's PATH, since a job's may lack it. */
let bash: string | undefined;

/** A command that runs `setup` first. The shell passes the job's arguments on without parsing them. */
export function afterSetup(
  setup: string,
  command: readonly string[],
): Pick<Command, 'command' | 'hasSetup'> {
  bash ??= process.env.PATH?.split(delimiter)
    .map((directory) => resolve(directory, 'bash'))
    .find((path) => existsSync(path));
  // The shell's error messages begin with the name that it is given here.
  const words = [bash ?? 'bash', '-c', SCRIPT, "the site's setup", setup, ...command];
  return { command: words, hasSetup: true };
}
