import { z } from 'zod';
import { count } from '../saved-state.ts';
import { FIRST_RUN_WEIGHTS, FIRST_START_WEIGHTS } from './odds.ts';

const predictor = z.array(z.tuple([z.string(), z.tuple([z.number(), count])]));

const model = (features: number) =>
  z.object({
    weights: z.array(z.number()).length(features),
    evidence: z.array(z.number().positive()).length(features),
  });

const chance = ({ length }: readonly number[]) =>
  model(length).extend({ sure: z.number().positive(), upsets: count });

const pastRun = z.object({
  ms: z.number().positive(),
  completed: z.boolean(),
  limitMs: count,
  cpus: z.number().positive(),
  variant: z.string(),
  edition: z.string().optional(),
  variables: z.string().optional(),
  shape: z.string().optional(),
  numbers: z.array(z.number()).optional(),
  sizes: z.array(z.number()).optional(),
  task: z.number().optional(),
  array: z.string(),
  submitMs: z.number(),
});

const version2 = z.object({
  predictor,
  runs: z.array(z.tuple([z.string(), z.array(pastRun)])),
  odds: z.object({ run: chance(FIRST_RUN_WEIGHTS), start: chance(FIRST_START_WEIGHTS) }).optional(),
  credit: z.number(),
});

/**
 * Version 1 has only means that mix programs and count crashes. They still order the queue, but are no evidence
 * for a promise, and nor are the odds and the credit that were learnt from them. A debt is kept.
 */
const version1 = z
  .object({ predictor, odds: model(8).extend({ credit: z.number() }) })
  .transform(({ predictor, odds }): SavedPromiser => ({
    predictor,
    runs: [],
    credit: Math.min(0, odds.credit),
  }));

/** What `Promiser.save` gives, or gave in version 1. */
export const savedPromiser = z.union([version2, version1]);

export type SavedPromiser = z.infer<typeof version2>;
