/** What the broker can store and plan with, of all that a site could tell it. */
import { z } from 'zod';
import { ENDINGS } from '../../src/sites/site.ts';

const count = z.int().min(0);

export const END_REPORT = z.object({
  how: z.enum(ENDINGS),
  exitCode: count.optional(),
  detail: z.string().optional(),
  startedMs: count.optional(),
  endedMs: count.optional(),
});

const amount = z.number().min(0);
const size = { cpus: count, memoryBytes: amount.optional(), gpus: count.optional() };

const LISTED_JOB = z.object({
  id: z.string(),
  user: z.string(),
  cpus: amount.positive(),
  limitMs: amount.optional(),
  submitMs: z.int(),
  startMs: z.int().optional(),
  endMs: z.int().optional(),
});

export const SITE_REPORT = z.object({
  load: amount.max(1),
  runTimesMs: z.map(z.string(), count).optional(),
  pools: z.array(
    z.object({ ...size, maxTimeMs: amount.optional(), node: z.object(size).partial().optional() }),
  ),
  queues: z
    .record(
      z.string(),
      z.object({ idleCpus: count, jobs: z.array(LISTED_JOB), waitsMs: z.array(amount).optional() }),
    )
    .optional(),
});
