/** The list that has one entry for each job or array. */
import { z } from 'zod';
import { JOB_STATES } from '../model/job.ts';
import { job, jobDetail, jobFilter } from './schemas.ts';

export const MOST_SUMMARIES = 2000;
const most = z.coerce.number<number>().int().min(0).max(MOST_SUMMARIES).optional();

export const summaryFilter = jobFilter
  .pick({ id: true, name: true, user: true, state: true, held: true, skipped: true, after: true })
  .extend({
    limit: most.describe('Look at only so many matching jobs and arrays. With after, it pages.'),
    mostUnfinished: most.describe('Those that are running come first, and then the oldest.'),
    mostEnded: most.describe('Those that ended last come first.'),
    endedWithinSeconds: z.coerce
      .number<number>()
      .nonnegative()
      .optional()
      .describe('Leave out those that ended earlier.'),
  });

const jobSummary = job
  .pick({
    id: true,
    name: true,
    user: true,
    state: true,
    reason: true,
    hold: true,
    skipped: true,
    exitCode: true,
    promise: true,
    probability: true,
    deadline: true,
    atRisk: true,
    riskReason: true,
    expectedStartAt: true,
    expectedFinishAt: true,
    startedAt: true,
    finishedAt: true,
    lateSeconds: true,
  })
  .extend({
    ...jobDetail.pick({ tasks: true, lateTasks: true }).shape,
    heldTasks: z.int().describe("How many of an array's queued tasks are held."),
    skippedTasks: z.int().describe("How many of an array's cancelled tasks were skipped."),
    sites: z.array(z.string()).describe('Where the job or its tasks are, or ran last.'),
  });

export const summaries = z.object({
  jobs: z
    .array(jobSummary)
    .describe('Oldest first. An array is listed, as a whole, if any of its tasks matches.'),
  omitted: z
    .partialRecord(z.enum(JOB_STATES), z.int())
    .describe('How many matching jobs and arrays were left out, by state.'),
  revision: z.int().describe('The highest of the matching jobs.'),
});

export type SummaryFilter = z.infer<typeof summaryFilter>;
export type JobSummary = z.infer<typeof jobSummary>;
export type Summaries = z.infer<typeof summaries>;
