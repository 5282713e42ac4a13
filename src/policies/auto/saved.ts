/** What the policy keeps across restarts. */
import { z } from 'zod';
import { savedPromiser } from '../promising/saved.ts';
import { count, stateReader } from '../saved-state.ts';

export const VERSION = 2;

/** JSON writes a cost that is not finite as null. The learner passes over both. */
const costs = z.record(z.string(), z.number().nullable());

export const parseSaved = stateReader(
  'auto',
  z.object({
    version: z.literal([1, VERSION]),
    promiser: savedPromiser,
    learner: z.array(z.tuple([z.string(), z.array(costs)])),
    longestWaitMs: count,
    idleShare: z.number(),
    crowding: count.default(0),
    deadlineShare: z.number(),
  }),
  VERSION,
);
