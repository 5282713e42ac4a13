import type { Command } from 'commander';
import { badInput } from '../../model/errors.ts';
import {
  dependenciesInFlags,
  optionsInFlags,
  withDependencyFlags,
  withJobOptionFlags,
  withRefusalFlags,
  type JobFlags,
} from '../flags/job-request.ts';
import { atLeast, withExample } from '../flags/readers.ts';
import { changeEach } from '../submit/change.ts';

interface Flags extends JobFlags {
  readonly maxRunning?: number;
  readonly acceptOffer?: boolean;
  readonly bestEffort?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description(
      'change what waiting jobs ask for, and quote them again; a refusal changes nothing',
    )
    .argument('<ids...>', 'jobs, arrays or tasks; the options replace what they asked for')
    .option('--name <name>', 'a new name')
    .option('--max-running <n>', 'how many tasks of the array may run at once', atLeast(1));
  withRefusalFlags(withDependencyFlags(withJobOptionFlags(command)), 'change')
    .option('--json', 'print JSON')
    .action(run);
  withExample(
    command,
    'update 12 --time 4h --deadline "tomorrow 9:00"',
    'update 13.4 --priority 90',
  );
}

function run(ids: string[], flags: Flags): Promise<void> {
  const { name, maxRunning, acceptOffer, bestEffort, json } = flags;
  const changes = { ...optionsInFlags(flags), ...dependenciesInFlags(flags), name, maxRunning };
  if (Object.values(changes).every((value) => value === undefined))
    throw badInput(
      'say what to change, as in --time 4h; "gridlark update --help" lists the options',
    );
  return changeEach(ids, { changes, acceptOffer, bestEffort, json }, 'updated');
}
