/** Pieces of shell scripts. Users' text enters a script only through these. */
import { VARIABLE_NAME } from '../../model/words.ts';

export const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

export const quoteAll = (words: readonly string[]) => words.map(quote).join(' ');

/** A path that is absolute, or else in the account's home. */
export function sitePath(path: string): string {
  return path.startsWith('/') ? quote(path) : `"$HOME"/${quote(path.replace(/^~(\/|$)/, ''))}`;
}

export const isShellName = (name: string) => VARIABLE_NAME.test(name);

/** Exports variables. With `command`, a name that this shell reserves is skipped instead of ending the script. */
export function exportAll(environment: Readonly<Record<string, string>> = {}): string {
  return Object.entries(environment)
    .filter(([name]) => isShellName(name))
    .map(([name, value]) => `command export ${name}=${quote(value)} 2>/dev/null`)
    .join('\n');
}

/** The same script with no newline in it. */
export function oneLine(script: string): string {
  return `eval "$(printf %b ${quote(script.replaceAll('\\', '\\\\').replaceAll('\n', '\\n'))})"`;
}

export const octal = (mask: number) => mask.toString(8).padStart(3, '0');

/** Writes a line over the start of a record. The record's room is reserved, so a full quota does not stop this. */
export const overwrite = (path: string, line: string) => `printf '%s\\n' ${line} 1<>${path}`;

/** Prints how many plain files there are among these relative paths, and their bytes. */
export const measure = (paths: readonly string[]) =>
  `find ${quoteAll(paths.map((path) => `./${path}`))} -type f -exec wc -c {} + 2>/dev/null |
LC_ALL=C awk '$2 ~ /^\\.\\// { n++; s += $1 } END { printf "%.0f %.0f\\n", n, s }'`;

/** Tells a wrapper to stop its job. It is ignored by default, so it cannot harm a process that has inherited a wrapper's id. */
export const STOP_SIGNAL = 'WINCH';

/** Prints seconds since 1970. Where `date` lacks %N, the whole seconds can still be read. */
export const NOW = 'date +%s.%N';

/**
 * Defines `detach`, which, in the background, runs its arguments as a process group of their own. A shell has its
 * background commands ignore INT and QUIT, and no shell below can then trap them, so that is undone.
 */
export const DEFINE_DETACH = `
if command -v setsid >/dev/null && env --default-signal true 2>/dev/null; then
  detach() { exec env --default-signal setsid "$@"; }
elif command -v perl >/dev/null; then
  detach() { exec perl -MPOSIX -e 'setsid; $SIG{$_} = "DEFAULT" for qw(INT QUIT); exec @ARGV' "$@"; }
elif command -v setsid >/dev/null; then detach() { exec setsid "$@"; }
else set -m; detach() { exec "$@"; }
fi`;
