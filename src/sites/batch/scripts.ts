/** The shell scripts that every batch system needs. */
import { SECOND_MS } from '../../model/units.ts';
import { LATE_RECORD_MS } from '../shell/attempt.ts';
import { overwrite, quote, quoteAll } from '../shell/shell-text.ts';
import type { Launch } from '../site.ts';
import type { Dialect } from './dialect.ts';

/** Defines `call`, for a `Dialect`'s scripts. Each call prints a line, wherever its own output goes, so that it can be counted. */
export const DEFINE_CALL = `
exec 3>&1
call() {
  echo called >&3
  said=$(timeout -k 2 25 "$@" 2>&1 3>&-) && return
  echo "failure $? $(printf %s "\${said:-$1 timed out}" | tr '\\n' ' ')"
  return 1
}`;

/** Stores an outcome, because a batch system soon forgets a job and the broker may restart. */
export const outcomeScript = (directory: string, outcome: string) =>
  `{ ${overwrite(`${directory}/outcome`, quote(outcome))}; } 2>/dev/null || :`;

/**
 * Writes the batch script, which runs each task's wrapper, and submits it. Each task's ticket (its job's
 * name and its index) is written first, so that a later broker can find the job. `root` is the work directory.
 */
export function submitScript(
  dialect: Dialect,
  launch: Launch,
  root: string,
  tasks: readonly { key: string; name: string; index: number }[],
): string {
  const { key: firstKey, name } = tasks[0]!;
  const indexes = tasks.map(({ index }) => index);
  const batch = [
    '#!/bin/sh',
    `case ${dialect.taskIndex} in`,
    ...tasks.map(({ key, index }) => `${index}) run=$1/${key}/run ;;`),
    'esac',
    // This node may not see the attempt's directory yet.
    `n=${LATE_RECORD_MS / SECOND_MS}`,
    'while [ -d "$1" ] && [ ! -e "$run" ] && [ $n -gt 0 ]; do sleep 1; n=$((n - 1)); done',
    'exec sh "$run"',
  ];
  const file = `"$w/${firstKey}/batch"`;
  return `${DEFINE_CALL}
w=${root}
write() (umask 077
${tasks.map(({ key, index }) => `${overwrite(`"$w/${key}/ticket"`, `'${name} ${index}'`)} || exit`).join('\n')}
printf '%s\\n' ${quoteAll(batch)} >${file})
said=$(write 2>&1) || { printf 'unwritable %s\\n' "$said"; exit 0; }
${dialect.submitScript(launch, name, indexes, `${file} "$w"`)}
true`;
}
