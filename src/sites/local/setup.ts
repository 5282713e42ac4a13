import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { isShellName, quote } from '../shell/shell-text.ts';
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
  shellOptions: readonly string[] = [],
): Pick<Command, 'command' | 'hasSetup'> {
  bash ??= process.env.PATH?.split(delimiter)
    .map((directory) => resolve(directory, 'bash'))
    .find((path) => existsSync(path));
  // The shell's error messages begin with the name that it is given here.
  const words = [
    bash ?? 'bash',
    ...shellOptions,
    '-c',
    SCRIPT,
    "the site's setup",
    setup,
    ...command,
  ];
  return { command: words, hasSetup: true };
}

/**
 * A command that runs the account's login scripts first, as a setup. They may change the directory and any
 * variable, so both are put back. The values go in variables, since anyone may read a process's arguments.
 */
export function afterLogin({
  command,
  directory,
  environment,
}: Pick<Command, 'command' | 'directory' | 'environment'>) {
  const names = Object.keys(environment).filter(isShellName);
  const restore = names.map(
    (name) => `export ${name}="$GRIDLARK_KEPT_${name}"; unset GRIDLARK_KEPT_${name}`,
  );
  const copies = names.map((name) => [`GRIDLARK_KEPT_${name}`, environment[name]!] as const);
  return {
    ...afterSetup([`cd ${quote(directory)}`, ...restore].join('\n'), command, ['-l']),
    environment: { ...environment, ...Object.fromEntries(copies) },
  };
}
