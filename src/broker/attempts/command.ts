import { filled } from '../../model/sweep.ts';
import type { JobRecord, Task } from '../store/records.ts';
import { filledShellText } from './shell-filling.ts';
import { takesShellText } from './takes-shell-text.ts';

/**
 * A bash script. Its arguments are the setup and the command, which it passes on without parsing. A setup
 * that fails or exits must not pass for a job that completed.
 */
const AFTER_SETUP = [
  'gridlark=("$@")',
  `trap 's=$?; echo "gridlark: $0 ended with status $s, so its command did not run" >&2; exit $((s ? s : 1))' EXIT`,
  'set -e --',
  'eval "${gridlark[0]}"',
  'trap - EXIT',
  'exec -- "${gridlark[@]:1}"',
].join('; ');

/** The command as its user would write it for this task. */
export function commandOf(task: Pick<JobRecord, 'command'> & Task): string[] {
  const { command, argument, row } = task;
  if (row)
    return command.map((word, at) =>
      (takesShellText(command.slice(0, at)) ? filledShellText : filled)(word, task),
    );
  if (argument === null) return [...command];
  return command.includes('{}')
    ? command.map((word) => (word === '{}' ? argument : word))
    : [...command, argument];
}

/** A command that runs the job's own setup first, if it has one. */
export function afterOwnSetup(command: readonly string[], job: JobRecord): readonly string[] {
  const { setup } = job.needs;
  if (!setup) return command;
  const text = job.row ? filledShellText(setup, job) : setup;
  // The shell's error messages begin with the name that it is given here.
  return ['bash', '-c', AFTER_SETUP, "the job's setup", text, ...command];
}
