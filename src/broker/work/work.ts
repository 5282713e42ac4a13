/** What a job runs, in the form by which a policy finds its earlier runs. It is stored with the job. */
import { hash } from 'node:crypto';
import type { Work } from '../../model/job.ts';
import { commandOf } from '../attempts/command.ts';
import type { NewSubmission } from '../store/records.ts';
import { fileProgram, programOf, type Program } from './program.ts';

const LONGEST_LABEL = 40;

/** For a quote that names no command. No digest is empty, so it matches no run. */
export const UNKNOWN_WORK: Work = { program: '', label: 'this job', variant: '' };

type Runnable = Pick<NewSubmission, 'command' | 'directory' | 'script'>;

/** All that the work of a submission's tasks follows from. */
export type WorkSource = Runnable & Pick<NewSubmission, 'work' | 'arguments'>;

/** The work of a submission, apart from its tasks' own arguments. */
export function workOf({ command, directory, script }: Runnable): Work {
  if (command.length === 0) return UNKNOWN_WORK;
  const program = script
    ? fileProgram(command[0]!, directory)
    : programOf(command, { directory, argument: null });
  return workFrom(program, digest([command, script?.text]));
}

/** @param index of the task in its array. */
export function taskWork(source: WorkSource, index: number): Work {
  const { command, directory, script, work } = source;
  const argument = source.arguments?.[index];
  if (argument === undefined || command.length === 0) return work;
  const variant = digest([work.variant, argument]);
  if (script) return { ...work, variant };
  return workFrom(programOf(commandOf({ command, argument }), { directory, argument }), variant);
}

function workFrom({ identity, label }: Program, variant: string): Work {
  return { program: digest(identity), label: shortened(label), variant };
}

function digest(parts: readonly unknown[]): string {
  return hash('sha256', JSON.stringify(parts), 'base64url').slice(0, 11);
}

function shortened(label: string): string {
  if (label.length <= LONGEST_LABEL) return label;
  // The cut must not leave half of a character.
  return `${label.slice(0, LONGEST_LABEL - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}
