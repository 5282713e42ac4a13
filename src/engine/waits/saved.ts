/** The stored form of a wait model. It holds no user's name or id, and no queue's. */
import { z } from 'zod';
import { weightCount } from '../../methods/perceptron.ts';
import { BINS } from './bins.ts';
import { LEVELS } from './correction.ts';
import { KINDS } from './experience.ts';
import { INPUTS, LANDMARKS } from './features.ts';
import { NETWORK_SHAPE } from './hazard-network.ts';

const count = z.number().min(0);
const numbers = (length: number) => z.array(z.number()).length(length);

/** How a group's jobs have fared. The waits are `scaled`: the last one, moving means and the longest. */
const group = z.object({
  starts: count,
  lastWait: count,
  quickWait: count,
  slowWait: count,
  longestWait: count,
  /** Of the jobs that did not start at once. */
  queued: count,
  queuedWait: count,
  runs: count,
  usedShare: count,
  peakCpus: count,
  peakMs: z.number(),
  lastSubmitMs: z.number(),
  lastStartMs: z.number(),
  lastEndMs: z.number(),
});

const example = z.object({
  values: numbers(INPUTS),
  landmarks: numbers(LANDMARKS),
  guess: numbers(BINS),
  submitMs: z.number(),
  weight: count,
  backlog: numbers(2),
  kind: z.int().min(0).lt(KINDS),
  isOwn: z.boolean(),
  /** The job's id, while it waits. */
  wait: z.union([z.object({ id: z.string() }), z.object({ ms: count, started: z.boolean() })]),
});

const experience = z.object({
  waitsByKind: z.array(count).length(KINDS),
  longestMs: count,
  longBacklog: numbers(2),
  /** By size of job. */
  usual: z.record(z.string(), z.object({ weight: count, before: numbers(BINS + 1) })),
});

const learner = z.object({
  experience,
  network: z.object({
    weights: numbers(weightCount(NETWORK_SHAPE)),
    evidence: z.array(count).length(NETWORK_SHAPE.hidden + NETWORK_SHAPE.outputs),
  }),
  shifts: numbers(LEVELS.length),
  /** Of our own user, and of our queue. */
  embeddings: z.array(numbers(NETWORK_SHAPE.hidden + 1)).length(2),
  examples: z.array(example),
});

/** A moving count of outcomes, and of how many more went badly than was stated. */
const tally = z.object({ count, shortfall: z.number() });
const offers = z.object({ starts: tally, promises: tally });

/** `seenMs` is when the queue was last seen. */
const resource = z.object({ seenMs: z.number(), groups: z.record(z.string(), group), learner });

const waits = z.object({
  version: z.literal(1),
  cpus: resource,
  gpus: resource.nullable(),
  offers,
});

export type SavedGroup = z.infer<typeof group>;
export type SavedExperience = z.infer<typeof experience>;
export type SavedLearner = z.infer<typeof learner>;
export type SavedResource = z.infer<typeof resource>;
export type SavedOffers = z.infer<typeof offers>;
export type SavedWaits = z.infer<typeof waits>;

export function readSavedWaits(saved: unknown): SavedWaits {
  const result = waits.safeParse(saved);
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  throw new Error([path.join('.'), message].filter(Boolean).join(': '));
}
