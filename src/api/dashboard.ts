/** The bodies that only the dashboard reads. It ships with its broker, so they may change in any release. */
import { z } from 'zod';
import { JOB_STATES } from '../model/job.ts';
import type { Insight } from '../model/results.ts';
import { text } from '../job-options/schemas.ts';
import { job, jobDetail, jobId, siteStatus } from './schemas.ts';

const instant = z.iso.datetime();
const count = z.coerce.number<number>().int().nonnegative();
const secret = z.string().max(500);

export const signInCode = z.object({ code: z.string(), expiresAt: instant });

export const sessionRequest = z.strictObject({ code: secret });

export const session = z.object({
  id: z.string().describe('Safe to show to anyone.'),
  secret: z.string().describe('The bearer token is the id, a dot, and this.'),
});

export const proofRequest = z.strictObject({ id: secret, challenge: secret });

export const proofAnswer = z.object({ proof: z.string() });

const jobRow = job.pick({
  id: true,
  name: true,
  user: true,
  state: true,
  hold: true,
  skipped: true,
  site: true,
  pool: true,
  cpus: true,
  promise: true,
  probability: true,
  atRisk: true,
  riskReason: true,
  deadline: true,
  submittedAt: true,
  startedAt: true,
  finishedAt: true,
  lateSeconds: true,
  expectedStartAt: true,
  expectedFinishAt: true,
});

const counts = z.record(z.enum(JOB_STATES), z.int());

export const overview = z.object({
  at: instant,
  user: z.string(),
  isOwner: z.boolean(),
  policy: z.string(),
  revision: z.int().describe("Rises when one of the caller's jobs changes."),
  counts,
  sites: z.array(siteStatus),
  atRisk: z.object({ count: z.int(), first: z.array(jobRow) }),
});

export const pageQuery = z.strictObject({
  search: text.max(200).optional().describe('Words, each in the id, name, user or command.'),
  state: z.enum(JOB_STATES).optional(),
  array: jobId.optional().describe("Only this array's tasks, which come in their own order."),
  offset: count.default(0),
  limit: count.max(500).default(100),
});

export const jobPage = z.object({
  counts: counts.describe('Of the jobs that match in all but their state.'),
  offset: z.int(),
  jobs: z.array(jobRow).describe('Newest first, without forecasts.'),
});

export const jobSheet = jobDetail.extend({
  sample: jobId.nullable().describe('For an array too large to sum up, the task that stands in.'),
});

export const planQuery = z.strictObject({ most: count.max(500).default(100) });

export const plan = z.object({
  ended: z.array(jobRow).describe('The latest that ran.'),
  running: z.array(jobRow),
  waiting: z.array(jobRow).describe('The first to start, each with the pool that it should get.'),
});

export const logTail = z.object({
  start: z.int().describe('Past the offset that was asked for, if there was too much to send.'),
  base64: z.string(),
});

const lesson = z.object({ situation: z.string(), choice: z.string(), evidence: z.string() });

export const learning = z.object({
  lessons: z.array(lesson).nullable().describe('Null under a policy that keeps none.'),
  insight: z.custom<Insight>(),
});

export type SignInCode = z.infer<typeof signInCode>;
export type Session = z.infer<typeof session>;
export type ProofAnswer = z.infer<typeof proofAnswer>;
export type JobRow = z.infer<typeof jobRow>;
export type Counts = z.infer<typeof counts>;
export type Overview = z.infer<typeof overview>;
export type PageQuery = z.infer<typeof pageQuery>;
export type JobPage = z.infer<typeof jobPage>;
export type JobSheet = z.infer<typeof jobSheet>;
export type Plan = z.infer<typeof plan>;
export type LogTail = z.infer<typeof logTail>;
export type Lesson = z.infer<typeof lesson>;
export type Learning = z.infer<typeof learning>;
