/** How the broker's promises have fared. */
import { z } from 'zod';
import { instant } from '../job-options/schemas.ts';
import { PROMISE_KINDS } from '../model/job.ts';
import { job } from './schemas.ts';

const counts = z.object({
  made: z.int(),
  kept: z.int().describe('The job completed by its deadline.'),
  broken: z.int().describe('The deadline passed with the job unfinished, whatever happened then.'),
  open: z.int().describe('The job is unfinished, and its deadline is still to come.'),
  void: z.int().describe('Before its deadline, the job failed, was cancelled or got other terms.'),
});

const brokenPromise = job.pick({ id: true, name: true, user: true, state: true }).extend({
  promise: z.enum(PROMISE_KINDS),
  probability: z.number(),
  deadline: instant.describe('The one that was promised.'),
  lateSeconds: z.number().describe('Until the job ended or got other terms, or else until now.'),
});

export const promiseScore = counts.extend({
  firm: counts,
  likely: counts,
  calibration: z
    .array(
      z.object({
        from: z.number(),
        to: z.number(),
        jobs: z.int(),
        met: z.int(),
        meanChance: z.number(),
        shareMet: z.number(),
      }),
    )
    .describe(
      'Deadlines that were met or missed, promised or not, by their stated odds. Empty bins are left out.',
    ),
  latestBroken: z.array(brokenPromise).describe('The latest deadline first.'),
});

export type PromiseScore = z.infer<typeof promiseScore>;
