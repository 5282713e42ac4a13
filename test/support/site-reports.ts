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

export const SITE_REPORT = z.object({
  load: amount.max(1),
  runTimesMs: z.map(z.string(), count).optional(),
  pools: z.array(
    z.object({ ...size, maxTimeMs: amount.optional(), node: z.object(size).partial().optional() }),
  ),
  queues: z
    .record(
      z.string(),
      z.object({ idleCpus: count, waitsMs: z.array(amount), freeInMs: amount.optional() }),
    )
    .optional(),
});
