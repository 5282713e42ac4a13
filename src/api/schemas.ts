/** The HTTP API's bodies. The server validates with them, and its OpenAPI document comes from them. */
import { z } from 'zod';
import { ERROR_CODES } from '../model/errors.ts';
import { SITE_KINDS } from '../model/grid.ts';
import { JOB_STATES, MAX_SCRIPT_BYTES, ON_REFUSAL, PROMISE_KINDS } from '../model/job.ts';
import { MAX_ARRAY_TASKS } from '../model/array.ts';
import { askedOptions, instant, shownOptions, text } from '../job-options/schemas.ts';
import { arrayDetail, suggestion } from './job-detail.ts';
import { terminalRequest } from './terminal.ts';

export const jobId = z
  .string()
  .regex(/^\d{1,15}(\.\d{1,9})?$/, 'a job id looks like 12, or 12.3 for a task of an array');

const paths = z.array(text.min(1)).max(10_000).optional();

const sweep = z
  .strictObject({
    columns: z.array(text.min(1)).min(1).max(1000),
    rows: z.array(z.array(text)).min(1).max(MAX_ARRAY_TASKS),
  })
  .describe(
    'A table with a task for each row, numbered from 1. {column} is filled into the command, the name, the inputs, the outputs, env and setup. With array, only the rows that it names are run, and %10 alone runs all, ten at a time.',
  );

const dependencies = <Id extends z.ZodType>(id: Id) => ({
  after: z.array(id).optional().describe('Jobs or arrays that must complete first.'),
  afterAny: z.array(id).optional().describe('Those that must end first, in any way.'),
  afterFailure: z
    .array(id)
    .optional()
    .describe('Those that must end without completing. Otherwise the job is skipped.'),
  afterEach: z
    .array(id)
    .optional()
    .describe('Arrays in which each task waits only for the task of its own number to complete.'),
});

const work = askedOptions.extend({
  command: z
    .array(text)
    .refine(([program]) => program, 'needs at least the name of a program')
    .describe('The program and its arguments. No shell reads them.'),
  name: text.optional(),
  array: z.string().optional().describe('Task numbers, such as 1-100 or 1-100%10.'),
  sweep: sweep.optional(),
  inputs: paths.describe(
    "Files or directories within the job's directory that it reads. In an array, {task} is the task's number.",
  ),
  outputs: paths.describe('Those that it writes.'),
});

const context = {
  directory: text
    .startsWith('/', 'must be an absolute path')
    .optional()
    .describe("By default, the broker's."),
  environment: z
    .record(text, text)
    .optional()
    .describe(
      "On the broker's machine, all of the job's variables; by default, the broker's. Other sites get them too, except those that describe a machine or a login, such as PATH and HOME.",
    ),
  localEnvironment: z
    .record(text, text)
    .optional()
    .describe("In place of environment, for variables that must stay on the broker's machine."),
  umask: z.int().min(0).max(0o777).optional().describe("By default, the site's."),
};

const script = z.strictObject({
  text: text.max(MAX_SCRIPT_BYTES),
  tasks: z.int().positive().optional().describe('How many Slurm tasks share the CPUs.'),
  options: z
    .array(text)
    .max(1000)
    .optional()
    .describe(
      "Arguments of sbatch, such as --ntasks=4, in place of tasks. The request's CPUs, nodes, memory and GPUs override them. Those for its name, time, array, dependencies, directory and output files are not read.",
    ),
  submitDirectory: context.directory.describe("For SLURM_SUBMIT_DIR; by default, the job's."),
  stdout: text.min(1).optional().describe("A file, in Slurm's notation, such as %x-%j.out."),
  stderr: text.min(1).optional().describe('By default, the same file.'),
});

export const jobRequest = work.extend({
  script: script
    .optional()
    .describe(
      "Runs in place of the command's program, with Slurm's variables. Its #SBATCH lines are not read here.",
    ),
  terminal: terminalRequest.optional(),
  arguments: z
    .array(text)
    .optional()
    .describe(
      'One for each task of the array. It replaces an argument that is {}, or else comes last.',
    ),
  ...context,
  ...dependencies(jobId),
  singleton: z
    .boolean()
    .optional()
    .describe("Wait until the caller's earlier jobs of the same name have ended."),
  bestEffort: z
    .boolean()
    .optional()
    .describe('Queue the job even if its deadline or budget is refused.'),
  acceptOffer: z
    .boolean()
    .optional()
    .describe('If they are refused, queue the job on the terms of the first counter-offer.'),
});

export const submitHeaders = z.looseObject({
  'idempotency-key': z
    .string()
    .regex(/^[!-~]{1,200}$/, 'an idempotency key has 1 to 200 visible ASCII characters')
    .optional()
    .describe(
      "Sent again with the same key, a request queues nothing and gets the first job's receipt.",
    ),
});

export const quoteRequest = jobRequest.partial({ command: true });

export const batchRequest = z.strictObject({
  ...context,
  onRefusal: z.enum(ON_REFUSAL).optional().describe('best-effort by default.'),
  jobs: z.array(
    work.extend({
      key: text.min(1).describe('Identifies the job within its batch.'),
      ...dependencies(text.describe('The key of an earlier job in this list.')),
    }),
  ),
});

export const batchQuoteRequest = batchRequest.omit({ onRefusal: true }).extend({
  batch: z
    .string()
    .min(1)
    .optional()
    .describe('A batch to resume: only what is left of it counts.'),
  deadline: instant.optional().describe('For every job that has no earlier one.'),
  firm: z.boolean().optional().describe('Whether only a firm promise will do.'),
});

export const batchReceipt = z.array(z.object({ key: z.string(), id: z.string() }));

export const cancelRequest = z.strictObject({ ids: z.array(jobId) });

export const retryRequest = z.strictObject({
  ids: z.array(jobId),
  changes: askedOptions.optional(),
  failedOnly: z.boolean().optional().describe('Leave the jobs that were cancelled.'),
  dependants: z
    .boolean()
    .optional()
    .describe(
      'Also retry, with no changes, the jobs that were cancelled because these did not complete.',
    ),
});

export const dependantsRequest = retryRequest.pick({ ids: true, failedOnly: true });

export const updateRequest = jobRequest.pick({ bestEffort: true, acceptOffer: true }).extend({
  changes: askedOptions
    .extend({
      name: text.optional(),
      maxRunning: z.int().positive().optional().describe('How many tasks may run at once.'),
      ...dependencies(jobId),
    })
    .describe(
      'Any list of dependencies replaces all of them. Set hold to hold or release the job.',
    ),
});

export const jobFilter = z.strictObject({
  id: jobId.optional().describe('One job, or the tasks of one array.'),
  batch: z.string().optional(),
  name: text
    .max(1000)
    .optional()
    .describe(
      'The whole name of a job, a task or its array. * stands for any text, and ? for one character.',
    ),
  user: text.optional(),
  state: z.enum(JOB_STATES).optional(),
  held: z.union([z.boolean(), z.stringbool()]).optional().describe('Only held jobs.'),
  skipped: z.union([z.boolean(), z.stringbool()]).optional().describe('Only skipped jobs.'),
  unfinished: z
    .union([z.boolean(), z.stringbool()])
    .optional()
    .describe('Only queued and running jobs.'),
  late: z
    .union([z.boolean(), z.stringbool()])
    .optional()
    .describe('Only jobs that ended after their deadlines.'),
  after: jobId
    .optional()
    .describe('Only jobs that were submitted after this one. With limit, it pages a list.'),
  limit: z.coerce.number<number>().int().positive().optional().describe('At most so many jobs.'),
  changedAfter: z.coerce
    .number<number>()
    .int()
    .optional()
    .describe('Only jobs with a higher revision. They come without forecasts and risks.'),
  waitSeconds: z.coerce
    .number<number>()
    .min(0)
    .max(60)
    .optional()
    .describe('How long to wait for a match.'),
});

export const logQuery = z.strictObject({
  stream: z.enum(['stdout', 'stderr']).optional().describe('stdout by default.'),
  offset: z.coerce
    .number<number>()
    .int()
    .nonnegative()
    .optional()
    .describe('The first byte to send.'),
});

export const attemptLogQuery = logQuery.extend({
  attempt: z.coerce.number<number>().int().positive().optional().describe('The latest by default.'),
});

const basis = z
  .string()
  .nullable()
  .describe('What the expected run time rests on, such as "your limit".');

const lateSeconds = z
  .number()
  .nullable()
  .describe("How long after its deadline the job ended. For an array, its latest task's.");

const prospects = {
  promise: z.enum(PROMISE_KINDS).nullable(),
  probability: z
    .number()
    .nullable()
    .describe('That the promise is kept, as stated when it was made.'),
  chance: z
    .number()
    .nullable()
    .describe('The odds of meeting the deadline, promised or not. For a job, as first stated.'),
  expectedStartAt: instant.nullable(),
  expectedFinishAt: instant.nullable(),
  basis,
};

const outline = z.object({
  ...prospects,
  site: z.string().nullable().describe('For an array, where its first task should run.'),
  pool: z.string().nullable(),
  cost: z.number().nullable().describe('The expected cost, of all tasks together.'),
});

const offer = outline.extend({
  changes: askedOptions
    .pick({ deadline: true, budget: true })
    .describe('To take the offer, submit again with these.'),
});

const partnerOffer = z.object({
  site: z.string(),
  score: z.number().describe('How well the partner finds that its site suits the job.'),
  expectedFinishAt: instant,
  price: z.number(),
  probability: z.number().nullable().describe('Of the deadline, if the partner promises it.'),
});

const queueWait = z.object({
  site: z.string(),
  pool: z.string(),
  usualSeconds: z.number().describe('The job is as likely to wait less as to wait more.'),
  boundSeconds: z.number().describe('It starts within this time, with odds of 95%.'),
  jobsLearnt: z.int().describe("How many of this queue's jobs the forecast has learnt from."),
  guessing: z.boolean().describe('Whether those are too few, so that the waits are a guess.'),
  sooner: z
    .array(
      z.object({
        changes: askedOptions.pick({ limitSeconds: true, cpus: true }),
        usualSeconds: z.number(),
      }),
    )
    .describe('A shorter limit, or fewer CPUs, with which the job would start much sooner.'),
});

export const quoteAnswer = outline.extend({
  waits: z
    .array(queueWait)
    .optional()
    .describe(
      "The wait at each cluster and partner that the job may use, shortest first. For an array, its first task's. A broker of an earlier release leaves it out.",
    ),
  partners: z.array(partnerOffer).describe('What the partners that answered would do.'),
  likeRunSeconds: z
    .number()
    .nullable()
    .describe("How long like runs took, if that is longer than the job's limit."),
  localVariables: z
    .array(z.string())
    .optional()
    .describe('Variables of localEnvironment that the job names, and lacks at some of its sites.'),
  openEnd: z
    .string()
    .optional()
    .describe(
      'Why nobody can tell when the job ends, such as a hold. It is then promised nothing.',
    ),
  policyPromises: z.boolean().describe("Whether the broker's policy ever makes promises."),
  refusal: z.string().nullable().describe('Why the deadline or the budget is refused as asked.'),
  offers: z.array(offer),
});

export const batchQuote = quoteAnswer
  .omit({ partners: true, likeRunSeconds: true, localVariables: true, waits: true })
  .extend({
    refusedName: z.string().nullable().describe('The name of the job that the refusal is about.'),
    jobs: z.int().describe('How many jobs and tasks have yet to complete.'),
    chain: z
      .array(
        z.object({
          key: z.string(),
          name: z.string(),
          task: z.int().nullable(),
          site: z.string(),
          pool: z.string(),
          expectedStartAt: instant,
          expectedFinishAt: instant,
        }),
      )
      .describe(
        'The job that ends last, and before each the dependency that it waits longest for.',
      ),
  });

const usage = z
  .object({ cpuSeconds: z.number().nullable(), peakMemoryBytes: z.number().nullable() })
  .nullable()
  .describe(
    'What the ended attempt used, as far as its site could measure that. For an array, the sum of CPU time and the largest peak.',
  );

export const job = z.object({
  id: z.string(),
  name: z.string(),
  user: z.string(),
  state: z.enum(JOB_STATES),
  reason: z
    .string()
    .nullable()
    .describe('Why the job ended without completing, or what holds it up at a site.'),
  skipped: z
    .boolean()
    .describe('Whether it was cancelled because the failure that it waited for did not happen.'),
  exitCode: z.int().nullable().describe('128 plus the signal, for a job that a signal ended.'),
  site: z.string().nullable().describe('Where the job is, or ran last.'),
  pool: z.string().nullable(),
  ...prospects,
  promisedAtSubmission: z
    .boolean()
    .describe('A policy may also promise later, once there is room.'),
  atRisk: z.boolean().describe('Whether the promise of an unfinished job is in danger.'),
  riskReason: z.string().nullable(),
  asked: z
    .object({ deadline: instant.nullable(), budget: z.number().nullable() })
    .nullable()
    .describe('The first terms, if the broker replaced them with its counter-offer.'),
  command: z.array(z.string()),
  directory: z.string(),
  inputs: z.array(z.string()),
  outputs: z.array(z.string()),
  ...shownOptions.shape,
  row: z.record(z.string(), z.string()).nullable().describe('For a task of a sweep, its values.'),
  after: z.array(z.string()),
  afterAny: z.array(z.string()),
  afterFailure: z.array(z.string()),
  afterEach: z.array(z.string()),
  submittedAt: instant,
  startedAt: instant.nullable(),
  finishedAt: instant.nullable(),
  lateSeconds,
  cost: z.number(),
  usage,
  attempt: z.int().describe('How many times the job has been started.'),
  revision: z.int().describe('Rises with every change to any job.'),
});

/** A broker of an earlier release leaves these out. */
const batchJob = {
  batchJobId: z
    .string()
    .nullish()
    .describe(
      "Slurm's id for the job. While it waits, that may name a task of an array, as in 123_4.",
    ),
  node: z
    .string()
    .nullish()
    .describe("The first of the job's nodes at a cluster, once it has begun."),
};

export const jobDetail = job.extend({
  ...batchJob,
  tasks: z
    .partialRecord(z.enum(JOB_STATES), z.int())
    .nullable()
    .describe('For a whole array, how many tasks are in each state.'),
  lateTasks: z.int().nullable().describe('For a whole array, how many tasks ended late.'),
  array: arrayDetail,
  suggestion,
  attempts: z.array(
    z.object({
      number: z.int(),
      site: z.string(),
      pool: z.string(),
      ...batchJob,
      startedAt: instant,
      finishedAt: instant.nullable(),
      outcome: z.string().nullable(),
      exitCode: z.int().nullable(),
      reason: z.string().nullable(),
      usage,
      stdoutPath: z.string().describe("On the broker's machine."),
      stderrPath: z.string(),
    }),
  ),
});

export const jobReceipt = jobDetail.extend({
  repeated: z
    .boolean()
    .describe('Whether an earlier request with the same idempotency key queued the job.'),
  answer: quoteAnswer
    .omit({ waits: true })
    .describe('Its offers hold only the one that was taken, if any.'),
});

export const updateReceipt = jobDetail.extend({
  changed: z.int().describe('How many jobs or tasks have the new options.'),
  begun: z.int().describe('How many keep their old ones, since they had begun.'),
  unsettled: z
    .int()
    .describe(
      'How many wait at a site that has not answered. Each is changed unless it begins first.',
    ),
  lostPromises: z
    .array(z.string())
    .describe('The jobs and arrays that had a promise, and now have none.'),
  answer: jobReceipt.shape.answer,
});

export const explanation = z.object({
  id: z.string(),
  state: z.enum(JOB_STATES),
  summary: z
    .string()
    .optional()
    .describe('The reason in one plain sentence. A broker of an earlier release leaves it out.'),
  reason: z.string().describe("The reason in full, with the policy's own account."),
  expectedStartAt: instant.nullable(),
  expectedFinishAt: instant.nullable(),
  expectedSite: z.string().nullable().describe('Where a waiting job should run.'),
  expectedPool: z.string().nullable(),
  basis,
  ...job.pick({ deadline: true, atRisk: true, riskReason: true }).shape,
  lateSeconds,
  pools: z.array(
    z.object({
      site: z.string(),
      pool: z.string(),
      chosen: z.boolean(),
      score: z.number().nullable(),
      refusal: z
        .object({
          by: z.string(),
          reason: z.string(),
          temporary: z.boolean().describe('Whether waiting could help.'),
        })
        .nullable(),
    }),
  ),
});

export const riskFilter = jobFilter.pick({ id: true, batch: true });

export const deadlineRisk = z.object({
  id: z.string().describe("The job, or the array's task that should be latest."),
  name: z.string(),
  promised: z.boolean(),
  overdue: z.boolean().describe('Whether the deadline has passed already.'),
  reason: z.string(),
  basis,
  jobs: z.int().describe("How many of an array's tasks are at risk, or else 1."),
});

export const siteStatus = z.object({
  name: z.string(),
  kind: z.enum(SITE_KINDS),
  state: z
    .enum(['up', 'stale', 'down', 'faulty'])
    .describe(
      'A stale site gets no work. One that stays silent past its grace is down, and loses its jobs. A faulty one could not start a job, and is tried again later.',
    ),
  draining: z.boolean(),
  open: z.boolean().describe('Whether the caller may run jobs here.'),
  load: z.number().nullable().describe("The share of the site's CPUs that anyone is using."),
  reportedAt: instant.nullable(),
  problem: z
    .string()
    .nullable()
    .describe('Why the last contact or start failed, or which pools take no jobs.'),
  price: z.number(),
  history: z
    .string()
    .nullable()
    .describe(
      'For a cluster or a partner: which past jobs its waits were learnt from, or why none.',
    ),
  pools: z.array(
    z.object({
      name: z.string(),
      speed: z.number(),
      features: z.array(z.string()),
      cpus: z.int(),
      usedCpus: z.int(),
      memoryBytes: z.number().nullable(),
      usedMemoryBytes: z.number(),
      gpus: z.int(),
      usedGpus: z.int(),
      gpuTypes: z
        .array(z.string())
        .optional()
        .describe(
          'Those that are stated. A broker of an earlier release leaves out this and the next two.',
        ),
      nodes: z.int().optional().describe('1 for a pool that is one machine.'),
      wholeNodes: z
        .boolean()
        .optional()
        .describe('Whether each job holds and pays for whole nodes.'),
      runningJobs: z.int(),
      assignedJobs: z.int().describe("Jobs in the pool's own queue."),
      waits: z
        .object({ jobsLearnt: z.int(), guessing: z.boolean() })
        .nullable()
        .describe('In a queue that is not ours: how many jobs the forecasts of waits rest on.'),
    }),
  ),
});

const memberName = z
  .string()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N}._-]{0,63}$/u,
    'a name has up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit',
  );

export const memberRequest = z.strictObject({
  name: memberName,
  groups: z.array(memberName).max(100).optional(),
  replace: z.boolean().optional().describe('Give an existing member these groups and a new token.'),
});

export const member = z.object({
  name: z.string(),
  groups: z.array(z.string()),
  sites: z.array(z.string()).describe('Those that are open to the member.'),
  addedAt: instant,
});

export const newMember = member.extend({ token: z.string().describe('Shown this once.') });

export const pruneRequest = z.strictObject({
  olderThanSeconds: z.number().nonnegative().describe('Since the job ended.'),
  dryRun: z.boolean().optional().describe('Count, and remove nothing.'),
});

export const pruneAnswer = z.object({ jobs: z.int(), logBytes: z.int() });

export const failure = z.object({
  code: z.enum(ERROR_CODES),
  message: z.string(),
  offers: z.array(offer).optional().describe('With the code unmeetable.'),
  basis: basis.optional(),
});

export type JobDescription = z.infer<typeof work>;
export type JobRequest = z.infer<typeof jobRequest>;
export type QuoteRequest = z.infer<typeof quoteRequest>;
export type QuoteAnswer = z.infer<typeof quoteAnswer>;
export type QueueWait = z.infer<typeof queueWait>;
export type Outline = z.infer<typeof outline>;
export type CounterOffer = z.infer<typeof offer>;
export type JobReceipt = z.infer<typeof jobReceipt>;
export type UpdateRequest = z.infer<typeof updateRequest>;
export type UpdateReceipt = z.infer<typeof updateReceipt>;
export type RetryOptions = Pick<z.infer<typeof retryRequest>, 'failedOnly' | 'dependants'>;
export type BatchRequest = z.infer<typeof batchRequest>;
export type BatchQuoteRequest = z.infer<typeof batchQuoteRequest>;
export type BatchQuote = z.infer<typeof batchQuote>;
export type BatchReceipt = z.infer<typeof batchReceipt>;
export type JobFilter = z.infer<typeof jobFilter>;
export type LogQuery = z.infer<typeof attemptLogQuery>;
export type JobStatus = z.infer<typeof job>;
export type JobDetail = z.infer<typeof jobDetail>;
export type JobExplanation = z.infer<typeof explanation>;
export type RiskFilter = z.infer<typeof riskFilter>;
export type DeadlineRisk = z.infer<typeof deadlineRisk>;
export type SiteStatus = z.infer<typeof siteStatus>;
export type MemberRequest = z.infer<typeof memberRequest>;
export type Member = z.infer<typeof member>;
export type NewMember = z.infer<typeof newMember>;
export type Failure = z.infer<typeof failure>;
export type PruneRequest = z.infer<typeof pruneRequest>;
export type PruneAnswer = z.infer<typeof pruneAnswer>;
