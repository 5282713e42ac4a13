import type { JobRecord } from '../store/records.ts';

/** The command as its user would write it for this task. */
export function commandOf({
  command,
  argument,
}: Pick<JobRecord, 'command' | 'argument'>): string[] {
  if (argument === null) return [...command];
  return command.includes('{}')
    ? command.map((word) => (word === '{}' ? argument : word))
    : [...command, argument];
}
