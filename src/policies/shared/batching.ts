import type { Job, Policy, Pool, Round, View } from '../../engine/policy.ts';
import {
  delayOf,
  indices,
  loadOf,
  type Problem,
  type Solution,
} from '../../methods/assignment/problem.ts';
import { Random } from '../../methods/random.ts';
import type { Json } from '../../model/json.ts';
import type { Insight } from '../../model/results.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { Parameters, PlanContext, PolicyDefinition, Settings } from '../definition.ts';
import { period, whole } from '../parameters.ts';
import { runPoolQueues } from './assigning.ts';
import { completionMs, fitsSomewhereUp, poolsUp, scoresOf } from './pool-estimates.ts';
import { LargestSearch } from './insight.ts';

const BATCH_PARAMETERS = {
  batch: whole('The most jobs that are placed together.', 2048),
  remap: period(
    'How often jobs that still wait are placed again, along with those that came since.',
    '1h',
  ),
};

interface BatchMethod<P extends Parameters> {
  readonly name: string;
  readonly description: string;
  readonly parameters: P;
  readonly seeded?: boolean;
  /** Solves a batch, with times in seconds. It is bounded by steps, so that it always gives the same answer. */
  plan(problem: Problem, settings: Settings<P>, context: PlanContext): Solution;
  /** Whether a pool runs its shortest jobs first, and not in the order of the solution. */
  readonly shortestFirst?: boolean;
}

/** Makes a policy of a method that places a whole batch of jobs at once. */
export function batchPolicy<P extends Parameters>(
  method: BatchMethod<P>,
): PolicyDefinition<P & typeof BATCH_PARAMETERS> {
  return {
    ...method,
    parameters: { ...method.parameters, ...BATCH_PARAMETERS },
    create(settings, { seed }) {
      const { batch, remap } = settings as Settings<typeof BATCH_PARAMETERS>;
      const solve = (problem: Problem, random: Random) =>
        method.plan(problem, settings, { random, timeIsUp: () => false });
      return new Batching({ ...method, solve, batch, remapMs: remap }, new Random(seed));
    },
  };
}

interface BatchingOptions {
  readonly name: string;
  readonly shortestFirst?: boolean;
  readonly batch: number;
  readonly remapMs: number;
  solve(problem: Problem, random: Random): Solution;
}

interface Batch {
  readonly jobs: readonly Job[];
  readonly problem: Problem;
  solution?: Solution;
}

/** The distance between the ranks of two priorities, which is more than any time. */
const RANK_PER_PRIORITY = 1e13;

/** A job's rank in a pool's queue: by priority, and then by `thenByMs`, lowest first. */
export function rankOf(job: Job, thenByMs: number): number {
  return -job.priority * RANK_PER_PRIORITY + Math.min(thenByMs, RANK_PER_PRIORITY - 1);
}

/**
 * The batch mode of Maheswaran et al., "Dynamic Mapping of a Class of Independent Tasks onto
 * Heterogeneous Computing Systems". Ready jobs are placed at once, so nothing idles until a time slot
 * ends; now and then the jobs that have not started are taken back and placed together.
 */
class Batching implements Policy {
  /** The batch whose answer is awaited. Its jobs stay in the grid's queue meanwhile. */
  private pending: Batch | undefined;
  private remapAtMs: number | undefined;
  private batchesSinceRemap = 0;
  private readonly largest = new LargestSearch();

  constructor(
    private readonly options: BatchingOptions,
    private readonly random: Random,
  ) {}

  decide(round: Round): void {
    if (this.pending?.solution) this.apply(round, this.pending, this.pending.solution);
    runPoolQueues(round);
    if (this.pending) return;
    this.recallIfDue(round);

    const jobs = nextBatch(round, this.options.batch);
    if (jobs.length === 0) return;
    this.batchesSinceRemap++;
    this.pending = { jobs, problem: problemOf(jobs, round) };
    round.request({ problem: this.pending.problem, seed: this.random.seed() });
  }

  /** The copy solves again any batch that is being solved here. */
  copyForForecast(): Policy {
    // The seed is of no account, since a method that draws numbers is not run ahead.
    const copy = new Batching(this.options, new Random(0));
    copy.remapAtMs = this.remapAtMs;
    copy.batchesSinceRemap = this.batchesSinceRemap - Number(this.pending !== undefined);
    return copy;
  }

  work(input: Json): Json {
    const { problem, seed } = input as { problem: Problem; seed: number };
    return this.options.solve(problem, new Random(seed));
  }

  onAnswer(_requestId: number, result: Json): void {
    if (this.pending) this.pending.solution = result as Solution;
    this.largest.see(result as Solution);
  }

  insight(): Insight {
    return this.largest.insight();
  }

  explain(job: Job) {
    return this.pending?.jobs.includes(job)
      ? { reason: `${this.options.name} is placing its batch` }
      : undefined;
  }

  /** Takes waiting jobs back to be placed again, unless they were all placed in one batch. */
  private recallIfDue(round: Round): void {
    const { remapMs, batch } = this.options;
    this.remapAtMs ??= round.nowMs + remapMs;
    if (round.nowMs < this.remapAtMs || this.batchesSinceRemap < 2) return;
    const waiting = round.pools.reduce((sum, pool) => sum + pool.assigned.size, round.queue.size);
    if (waiting > batch) return;
    for (const pool of round.pools) for (const job of pool.assigned) round.recall(job);
    this.remapAtMs = round.nowMs + remapMs;
    this.batchesSinceRemap = 0;
  }

  private apply(round: Round, { jobs, problem }: Batch, solution: Solution): void {
    const { machineOf, order, labels } = solution;
    const { name, shortestFirst } = this.options;
    const where = `in a batch of ${plural(jobs.length, 'job')}; a score is the seconds in which it alone would finish there`;
    this.pending = undefined;
    for (const task of order) {
      const job = jobs[task]!;
      // A job that left, or whose pool went down, while the answer was awaited is refused here.
      round.assign(job, round.pools[machineOf[task]!]!, {
        reason: `${name} placed it ${labels ? `as a ${labels[task]!} job ` : ''}${where}`,
        scores: secondsAlone(problem, task, job),
        rank: rankOf(job, shortestFirst ? job.estimateMs : 0),
      });
    }
  }
}

/** The first jobs of the grid's queue that have a pool to go to. */
export function nextBatch({ queue }: View, most: number): Job[] {
  const jobs: Job[] = [];
  const next = (after?: Job) => queue.next(after, fitsSomewhereUp);
  for (let job = next(); job && jobs.length < most; job = next(job)) jobs.push(job);
  return jobs;
}

/** When the job would finish in each of its pools, were it the whole batch. */
export function secondsAlone(problem: Problem, task: number, job: Job): Map<Pool, number> {
  return scoresOf(
    job.pools,
    ({ index }) => loadOf(problem, task, index) + delayOf(problem, task, index),
  );
}

/** @param poolsOf where a job may go: at least one pool, and only pools that are up. */
export function problemOf(
  jobs: readonly Job[],
  { pools, nowMs }: View,
  poolsOf = poolsUp,
): Problem {
  const load = indices(jobs.length * pools.length).fill(Infinity);
  const delay = load.map(() => 0);
  jobs.forEach((job, task) => {
    for (const pool of poolsOf(job)) {
      const at = task * pools.length + pool.index;
      load[at] = (pool.shareOf(job) * pool.holdMs(job)) / SECOND_MS;
      delay[at] = Math.max(0, completionMs(job, pool, nowMs) / SECOND_MS - load[at]);
    }
  });
  const lengths = jobs.map((job) => job.estimateMs / SECOND_MS);
  return { tasks: jobs.length, machines: pools.length, load, delay, lengths };
}
