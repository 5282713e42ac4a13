import type { Command } from 'commander';
import { OPTION_SYNTAX } from '../../job-options/syntax.ts';
import { flag } from './readers.ts';

/** The flags for a job file as a whole. */
export function withWholeTermsFlags(command: Command): Command {
  return command
    .option(
      '--deadline <when>',
      'finish the whole file by then: 3h, 17:00 or an ISO time',
      flag((text) => OPTION_SYNTAX.deadline.parse(text, Date.now())),
    )
    .option('--firm', 'run nothing without a firm promise for every job');
}
