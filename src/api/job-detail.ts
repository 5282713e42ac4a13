/** The parts of a job's detail that sum up many runs. */
import { z } from 'zod';
import { JOB_STATES } from '../model/job.ts';

export const arrayDetail = z
  .object({
    command: z.array(z.string()).describe('As submitted, like the inputs and outputs.'),
    inputs: z.array(z.string()),
    outputs: z.array(z.string()),
    maxRunning: z.int().nullable(),
    differing: z
      .array(z.string())
      .describe(
        "The fields, such as cpus, in which some tasks were changed alone. The array's own are then one task's.",
      ),
    heldTasks: z.int().describe('How many of the queued tasks are held.'),
    skippedTasks: z.int().describe('How many of the cancelled tasks were skipped.'),
    failures: z
      .array(
        z.object({
          state: z.enum(JOB_STATES),
          reason: z.string().nullable(),
          tasks: z.int(),
          firstIds: z.array(z.string()),
        }),
      )
      .describe('The commonest ways in which tasks ended without completing, commonest first.'),
    places: z.array(z.object({ site: z.string(), pool: z.string(), tasks: z.int() })),
    runSeconds: z
      .object({ least: z.number(), median: z.number(), most: z.number() })
      .nullable()
      .describe('Of the tasks that completed.'),
    measuredTasks: z.int().describe('How many tasks usage.cpuSeconds is the sum of.'),
    askedCpuSeconds: z.number().describe("Those tasks' CPUs times their run times."),
  })
  .nullish()
  .describe('For a whole array. A broker of an earlier release leaves it out.');

export const suggestion = z
  .object({
    changes: z.object({
      limitSeconds: z.number().optional(),
      memoryBytes: z.number().optional(),
      cpus: z.int().optional(),
    }),
    runs: z.int().describe('How many completed runs it rests on.'),
    longestSeconds: z.number().describe('The longest of those.'),
    peakMemoryBytes: z.number().nullable(),
  })
  .nullish()
  .describe('What to ask for next time, if like runs show that something else would fit better.');

export type ArrayDetail = NonNullable<z.infer<typeof arrayDetail>>;
export type Suggestion = NonNullable<z.infer<typeof suggestion>>;
