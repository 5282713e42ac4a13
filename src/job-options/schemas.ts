/**
 * The options of a job, as the API takes and shows them. The broker stores, changes and shows every
 * option in this table with no further code. `syntax.ts` gives each its flag and its key
 * in a job file. A name is part of the API and of the stored format, so it never changes.
 */
import { z } from 'zod';
import { GPU_TYPE } from '../model/gpus.ts';
import { DEFAULT_PRIORITY, TOP_PRIORITY } from '../model/job.ts';
import { MAX_GRACE_SECONDS, MAX_RETRIES } from '../model/recovery.ts';
import { WARNING_SIGNALS } from '../model/signals.ts';
import { VARIABLE_NAME } from '../model/words.ts';

/** The operating system ends a string at a NUL, so one would silently cut a command short. */
export const text = z
  .string()
  .refine((value) => !value.includes('\0'), 'must not contain a NUL character');

export const instant = z.iso.datetime({ offset: true });

const warning = z.strictObject({
  name: z.enum(WARNING_SIGNALS),
  secondsBefore: z.number().positive().max(1e11),
});

/** @param unset is shown for a job that does not state the option. */
function option<Asked extends z.ZodType, Shown extends z.ZodType>(
  asked: Asked,
  shown: Shown,
  unset: z.output<Shown>,
  description?: string,
) {
  const optional = asked.optional();
  return { asked: description ? optional.describe(description) : optional, shown, unset };
}

export const JOB_OPTIONS = {
  cpus: option(z.int().positive(), z.int(), 1, '1 by default.'),
  nodes: option(
    z.int().positive(),
    z.int(),
    1,
    'Of a partition, to spread the CPUs over; 1 by default.',
  ),
  memoryBytes: option(z.int().nonnegative(), z.number(), 0),
  gpus: option(z.int().nonnegative(), z.int(), 0),
  gpuType: option(
    z.string().max(200).regex(GPU_TYPE, 'must be a name such as a100'),
    z.string().nullable(),
    null,
    'The type that its GPUs must have, such as a100.',
  ),
  features: option(z.array(text), z.array(z.string()), [], 'Features that the pool must have.'),
  limitSeconds: option(
    z.number().positive().max(1e11),
    z.number().nullable(),
    null,
    'The job is stopped at this run time.',
  ),
  priority: option(
    z.number().min(0).max(TOP_PRIORITY),
    z.number(),
    DEFAULT_PRIORITY,
    'Higher first; 50 by default.',
  ),
  deadline: option(instant, instant.nullable(), null),
  firm: option(
    z.boolean(),
    z.boolean(),
    false,
    'Queue the job only with a firm promise. It needs a deadline and a limit.',
  ),
  budget: option(
    z.number().nonnegative(),
    z.number().nullable(),
    null,
    'Shared equally by the tasks of an array.',
  ),
  // It is not shown, because a job's `site` in an answer is where it ran.
  site: option(text, z.undefined(), undefined, 'The only site where the job may run.'),
  restartable: option(
    z.boolean(),
    z.boolean(),
    false,
    'Whether a policy may stop the job to move it.',
  ),
  retries: option(
    z.int().min(0).max(MAX_RETRIES),
    z.int(),
    0,
    'More attempts for a job that fails; none by default.',
  ),
  requeue: option(
    z.boolean(),
    z.boolean(),
    true,
    'Whether to start again after a fault at a site; true by default.',
  ),
  continues: option(
    z.int().min(0).max(MAX_RETRIES),
    z.int(),
    0,
    'More attempts for a job that is stopped at its limit; none by default.',
  ),
  signal: option(
    warning,
    warning.nullable(),
    null,
    'A signal that the job gets so long before its limit.',
  ),
  graceSeconds: option(
    z.number().min(0).max(MAX_GRACE_SECONDS),
    z.number().nullable(),
    null,
    'The time from TERM to KILL; at most 5 by default.',
  ),
  hold: option(z.boolean(), z.boolean(), false, 'Whether the job waits until it is released.'),
  env: option(
    z.record(z.string().regex(VARIABLE_NAME, 'must be a name such as OMP_NUM_THREADS'), text),
    z.array(z.string()).describe('The names of its own variables. Their values are not shown.'),
    [],
    'Variables that the job has at every site. A change adds to those that it had.',
  ),
  setup: option(
    text,
    z.string().nullable(),
    null,
    "Shell commands to run before the command, after the site's own.",
  ),
};

type Table = typeof JOB_OPTIONS;

function shapeOf<Side extends 'asked' | 'shown'>(side: Side) {
  const entries = Object.entries(JOB_OPTIONS).map(([name, row]) => [name, row[side]]);
  return Object.fromEntries(entries) as { [Name in keyof Table]: Table[Name][Side] };
}

export const askedOptions = z.strictObject(shapeOf('asked'));
export const shownOptions = z.object(shapeOf('shown')).omit({ site: true });

export type AskedOptions = z.infer<typeof askedOptions>;
export type ShownOptions = z.infer<typeof shownOptions>;
