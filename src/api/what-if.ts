/** The bodies of a replay of the broker's own history. */
import { z } from 'zod';

export const whatIfChoices = z.object({
  policy: z.string().describe("The broker's own."),
  policies: z.array(z.object({ name: z.string(), description: z.string() })),
});

export const whatIfRequest = z.strictObject({
  policy: z.string().optional().describe("A built-in policy; by default, the broker's own."),
  extraPool: z
    .strictObject({
      site: z.string().describe('The site that gains it.'),
      cpus: z.int().positive().max(10_000_000),
      speed: z.number().min(0.001).max(1000).optional(),
      gpus: z.int().nonnegative().optional(),
    })
    .optional(),
});

/** Durations are seconds, and shares run from 0 to 1. */
const outcome = z.object({
  policy: z.string(),
  jobs: z.int(),
  makespan: z.number(),
  meanWait: z.number(),
  p99Wait: z.number(),
  maxWait: z.number(),
  meanBoundedSlowdown: z.number(),
  utilisation: z.number(),
  deadlines: z.object({ total: z.int(), met: z.int(), missed: z.int() }),
  cost: z.number(),
});

export const whatIfAnswer = z.object({
  recorded: outcome.describe('What happened.'),
  replayed: outcome.describe('A replay with no change, which is the fair thing to compare with.'),
  changed: outcome,
  caveats: z.array(z.string()).describe('Where these replays are unlike the real thing.'),
});

export type WhatIfChoices = z.infer<typeof whatIfChoices>;
export type WhatIfRequest = z.infer<typeof whatIfRequest>;
export type WhatIfOutcome = z.infer<typeof outcome>;
export type WhatIfAnswer = z.infer<typeof whatIfAnswer>;
