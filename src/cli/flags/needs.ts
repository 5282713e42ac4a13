import type { Command } from 'commander';
import type { JobNeeds } from '../../api/schemas.ts';
import { parseDeadline } from '../../model/deadline.ts';
import {
  parseDuration,
  parseNumber,
  parsePriority,
  parseSize,
  SECOND_MS,
} from '../../model/units.ts';
import { requireUtf8Directory, requireUtf8Variables } from '../submit/not-utf8.ts';
import { atLeast, flag, list } from './options.ts';

export interface NeedFlags extends Omit<JobNeeds, 'memoryBytes' | 'limitSeconds' | 'deadline'> {
  readonly memory?: number;
  readonly time?: number;
  readonly deadline?: number;
}

export function withNeedFlags(command: Command): Command {
  return command
    .option('--cpus <n>', 'CPUs to hold (default: 1)', atLeast(1))
    .option('--nodes <n>', 'spread the CPUs over this many nodes of a partition', atLeast(1))
    .option('--memory <size>', 'memory to hold, such as 4G', flag(parseSize))
    .option('--gpus <n>', 'GPUs to hold', atLeast(0))
    .option(
      '--time <duration>',
      'stop the job after this long, such as 20m',
      atLeast(1, parseDuration),
    )
    .option('--priority <0-100>', 'higher goes first (default: 50)', flag(parsePriority))
    .option(
      '--deadline <when>',
      'finish by then: 3h, 17:00 or an ISO time',
      flag((text) => parseDeadline(text, Date.now())),
    )
    .option('--budget <amount>', 'spend no more than this', atLeast(0, parseNumber))
    .option('--site <name>', 'run only at this site')
    .option('--features <a,b>', 'features that the pool must have', list)
    .option('--restartable', 'let a policy stop the job and start it again elsewhere')
    .option('--retries <n>', 'if the job fails, run it again up to this many times', atLeast(0))
    .option('--requeue', 'run the job again if its site dies or it stalls (the default)')
    .option('--no-requeue', 'never do that');
}

export function needsOf({
  memory,
  time,
  deadline,
  cpus,
  gpus,
  priority,
  budget,
  site,
  features,
  restartable,
  nodes,
  retries,
  requeue,
}: NeedFlags): JobNeeds {
  return {
    cpus,
    memoryBytes: memory,
    gpus,
    limitSeconds: time === undefined ? undefined : time / SECOND_MS,
    priority,
    deadline: deadline === undefined ? undefined : new Date(deadline).toISOString(),
    budget,
    site,
    features,
    restartable,
    nodes,
    retries,
    requeue,
  };
}

interface SubmitterContext {
  readonly directory: string;
  readonly environment: Record<string, string>;
  readonly umask: number;
}

/** Where the command was typed, and with what variables and umask. The broker's token stays behind. */
export function submitterContext(): SubmitterContext {
  requireUtf8Directory();
  requireUtf8Variables('GRIDLARK_TOKEN');
  const environment = { ...process.env } as Record<string, string>;
  delete environment.GRIDLARK_TOKEN;
  // It can be read only by setting it.
  const umask = process.umask(0o077);
  process.umask(umask);
  return { directory: process.cwd(), environment, umask };
}
