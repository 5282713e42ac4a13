/**
 * What passes between a broker that forwards jobs and the partner that runs them. Neither trusts the
 * other, so both check what they get. Times are durations, because their clocks may differ.
 *
 * Two releases must work together, so this only grows, by optional keys: each side ignores those that
 * it does not know. What may not be ignored goes in `place`, which is strict, or on a new route.
 */
import { z } from 'zod';
import { JOB_OPTIONS, text } from '../job-options/schemas.ts';
import { isConstraint } from '../model/constraint.ts';
import { MAX_GRACE_SECONDS } from '../model/recovery.ts';
import { SECOND_MS } from '../model/units.ts';
import { logQuery } from './schemas.ts';

/** The longest text in an answer. A longer one is cut short. */
export const LONGEST_REMARK = 2000;
/** How many waits a pool's report holds at most. */
export const MOST_WAITS = 200;

const tag = text.min(1).max(200).describe("The sender's name for one attempt at a job.");
const tags = z.array(tag).max(100_000);
const duration = z.int().min(0).max(1e14);
const count = z.int().min(0).max(1e8);
const bytes = z.number().nonnegative();
const price = z.number().min(0).max(1e12).describe('Per CPU-hour.');
const features = z.array(text.max(1000)).max(1000);
const remark = z.string().max(LONGEST_REMARK);
const paths = z.array(text.min(1)).max(100_000);

const needs = z.object({
  cpus: z.int().positive(),
  nodes: z.int().positive(),
  memoryBytes: z.int().nonnegative(),
  gpus: z.int().nonnegative(),
  features: features.readonly(),
  gpuType: JOB_OPTIONS.gpuType.asked,
  layout: z
    .object({
      tasks: count.positive(),
      mostNodes: z.int().positive(),
      mostTasksPerNode: z.int().positive().optional(),
      perNode: z
        .array(z.enum(['memoryBytes', 'gpus']))
        .max(2)
        .readonly()
        .optional(),
      exclusive: z.boolean().optional(),
      constraint: text.max(10_000).refine(isConstraint, 'is no constraint of sbatch').optional(),
    })
    .optional()
    .describe("How a batch script's tasks lie on nodes. With it, `nodes` is the least number."),
});

const onItsNodes = z
  .literal(true)
  .optional()
  .describe('The job must not run unless its `gpuType` and `layout` are honoured.');

/** What a job may ask for that the first releases did not know. A broker says which of these it honours. */
export const ABILITIES = ['warning', 'grace', 'variables', 'outputPatterns'] as const;

const binding = {
  onItsNodes,
  warning: z
    .strictObject({ signal: text.max(20), beforeMs: duration })
    .optional()
    .describe('A signal for the job, so long before its limit.'),
  graceMs: duration
    .max(MAX_GRACE_SECONDS * SECOND_MS)
    .optional()
    .describe('The time from TERM to KILL.'),
  withAllVariables: z
    .literal(true)
    .optional()
    .describe('The job must not run unless it gets all of `environment`, PATH and HOME too.'),
};

const outputPatterns = z
  .array(z.strictObject({ path: text.min(1), pattern: text.min(1).max(10_000) }))
  .max(10_000)
  .readonly()
  .optional()
  .describe('If nothing has the name of such an output, it stands for what its pattern matches.');

export const tagQuery = z.object({ tag });

export const tagLogQuery = logQuery.extend({ tag });

export const forwardedJob = z.object({
  tag,
  pool: text.describe('As the report names it. The job goes to the site of that pool.'),
  name: text,
  command: z.array(text).min(1).readonly(),
  environment: z.record(text, text),
  umask: z.int().min(0).max(0o777).optional(),
  needs,
  limitMs: z.number().positive().max(1e14).optional(),
  priority: z.number().min(0).max(100).optional(),
  deadlineInMs: z.number().max(1e15).optional(),
  place: z
    .union([
      z.strictObject({ directory: text.startsWith('/'), ...binding }),
      z.strictObject({ inputs: paths, outputs: paths.max(10_000), outputPatterns, ...binding }),
    ])
    .describe(
      'A shared directory, or the files of a private one that the partner makes. Also what may not be ignored.',
    ),
});

export const news = z.object({
  tag,
  hasJob: z.boolean().describe('If not, the partner will never run this tag.'),
  pending: remark.optional().describe('Why the job has yet to begin.'),
  fault: remark
    .optional()
    .describe('Its site failed to start it, for this cause, so it waits again.'),
  startedAgoMs: duration.optional(),
  end: z
    .object({
      how: z.enum(['exited', 'limit', 'stopped', 'unstarted', 'failed', 'lost']),
      exitCode: z.int().min(0).max(255).optional(),
      detail: remark.optional(),
      ranMs: duration.optional(),
      usage: z
        .object({ cpuSeconds: z.number().min(0).max(1e15), peakMemoryBytes: bytes.max(1e18) })
        .partial()
        .optional(),
      refused: z.boolean().optional().describe('It never began, because no pool here can run it.'),
      directory: remark.optional().describe('Where its carried files are.'),
    })
    .optional(),
});

const pool = z.object({
  name: z
    .string()
    .max(1000)
    .regex(/^[^/\p{Cc}]+\/\P{Cc}+$/u)
    .describe('site/pool'),
  cpus: count.positive(),
  memoryBytes: bytes.optional(),
  gpus: count.optional(),
  speed: z.number().min(1e-6).max(1e6).optional(),
  features: features.readonly().optional(),
  node: z.object({ cpus: count, memoryBytes: bytes, gpus: count }).partial().optional(),
  gpuType: text.max(1000).optional(),
  nodeShapes: z
    .array(
      z.object({
        count: count.positive().max(100_000),
        cpus: count.positive(),
        cpusPerCore: count.positive().optional(),
        cpusPerSocket: count.positive().optional(),
        memoryBytes: bytes.optional(),
        gpus: count,
        gpuTypes: z.record(text.max(1000), count).optional(),
        features: features.readonly(),
      }),
    )
    .max(10_000)
    .readonly()
    .optional(),
  wholeNodes: z.boolean().optional(),
  grants: z
    .array(
      z.object({
        partition: text.max(1000),
        isUsual: z.boolean(),
        unit: z.enum(['cpu', 'core', 'socket']),
        countsMemory: z.boolean(),
        defaultMemory: z.object({ per: z.enum(['cpu', 'node']), bytes }).optional(),
        fairBytesPerCpu: bytes.optional(),
        mostBytesPerCpu: bytes.positive().optional(),
        bytesPerGpu: bytes.optional(),
        threadsPerCore: count.positive().optional(),
        tasksPerCore: count.positive().optional(),
      }),
    )
    .max(1000)
    .readonly()
    .optional()
    .describe("How the pool's cluster rounds a job up, by partition."),
  maxTimeMs: duration.optional(),
  maxCpusPerUser: count.optional(),
  price: price.optional(),
  queue: z
    .object({ idleCpus: count, waitsMs: z.array(duration).max(MOST_WAITS) })
    .optional()
    .describe('Absent while the pool takes no jobs.'),
});

const report = z.object({
  load: z.number().min(0).max(1),
  seesProbe: z.boolean(),
  honoursNodes: z.boolean().optional().describe('Whether it takes jobs with `onItsNodes`.'),
  price: price.describe('The highest, per CPU-hour.'),
  pools: z
    .array(pool)
    .max(10_000)
    .refine((pools) => new Set(pools.map(({ name }) => name)).size === pools.length, {
      error: 'two pools have one name',
    }),
});

export const contactRequest = z.object({
  follow: tags.describe('To get news of.'),
  withdraw: tags.describe('To take back, if they have not begun.'),
  stop: tags,
  forget: tags.describe('Ended, and their files are no longer needed.'),
  report: z
    .object({ probePath: text.describe('A file that shows whether a file system is shared.') })
    .optional()
    .describe('Asks for the report.'),
});

export const contactAnswer = z.object({
  news: z.array(news),
  report: report.optional(),
  abilities: z
    .array(text.max(100))
    .max(1000)
    .readonly()
    .optional()
    .describe(`With the report: what it honours in a job, of ${ABILITIES.join(', ')}.`),
});

export const offerRequest = forwardedJob.pick({
  needs: true,
  limitMs: true,
  priority: true,
  deadlineInMs: true,
});

const offer = z
  .object({
    pool: pool.shape.name.optional(),
    score: z.number().min(0).max(1),
    startInMs: duration,
    finishInMs: duration,
    price,
    probability: z.number().min(0).max(1).optional(),
  })
  .refine(({ startInMs, finishInMs }) => startInMs <= finishInMs, 'it ends before it starts');

export const offerAnswer = z.object({
  offer: offer.optional().describe('Absent if the job fits nowhere.'),
});

export const inputsAnswer = z.object({
  wait: remark.optional().describe('Why there is no room for now. Send them again later.'),
});

export type Ability = (typeof ABILITIES)[number];
export type ForwardedJob = z.infer<typeof forwardedJob>;
export type News = z.infer<typeof news>;
export type PartnerReport = z.infer<typeof report>;
export type ContactRequest = z.infer<typeof contactRequest>;
export type ContactAnswer = z.infer<typeof contactAnswer>;
export type OfferQuestion = z.infer<typeof offerRequest>;
export type InputsAnswer = z.infer<typeof inputsAnswer>;
