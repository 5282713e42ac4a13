import { z } from 'zod';
import { count } from '../saved-state.ts';
import { FIRST_WEIGHTS } from './on-time-model.ts';

const forEachFeature = (value: z.ZodNumber) => z.array(value).length(FIRST_WEIGHTS.length);

/** What `Promiser.save` gives. */
export const savedPromiser = z.object({
  predictor: z.array(z.tuple([z.string(), z.tuple([z.number(), count])])),
  odds: z.object({
    weights: forEachFeature(z.number()),
    evidence: forEachFeature(z.number().positive()),
    credit: z.number(),
  }),
});

export type SavedPromiser = z.infer<typeof savedPromiser>;
