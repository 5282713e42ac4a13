import { totalOf } from '../../model/total.ts';
import { Backlog, type PoolsOf, type Sampling } from './backlog.ts';
import { QuotaPlan } from './quota-plan.ts';
import { RoughEstimate } from './rough-estimate.ts';
import { takeUntil, sliceOf, reservedJobs, type ListView } from '../containers/list-view.ts';
import type { Job, Pool, Run, View } from '../policy.ts';
import {
  comparedFinishMs,
  expectedInPool,
  expectedOfRun,
  holdMs,
  isSafe,
  type ExpectedRun,
  type Predictor,
} from './expected-run.ts';
import type { Timeline } from '../reservations/timeline.ts';

/** After this many jobs, the estimate no longer backfills: each job starts after those before it. */
const BACKFILL_DEPTH = 200;
/**
 * The most effort to spend on placing waiting jobs one by one, where trying one pool for one job costs 1. It
 * is enough for 2,000 jobs in one pool, or 180 in a hundred. The remaining jobs become a `Backlog`.
 */
const MOST_EFFORT = 20_000;
const EFFORT_PER_JOB = 9;
/** Beyond this effort, jobs that are held or waited for go into a `RoughEstimate`. */
const ROUGH_FROM_EFFORT = 2 * MOST_EFFORT;
/** The size of the sample that represents a large array whose tasks are already in the estimate. */
const TASKS_SAMPLED = 128;
const OF_QUEUE: Sampling = { jobsRead: 8192, predictions: 1024 };
/** Fewer are read, because reservations are in order of start and those of a small pool are near the front. */
const OF_RESERVED: Sampling = { jobsRead: 1024, predictions: 1024 };

/**
 * A quick estimate of when jobs should start and finish, for where running the policy ahead would cost too much.
 * Each takes its predicted time, and no others arrive. Jobs are added in
 * the order in which they will be served, and each takes the place where it ends first. If the policy
 * `prefersCheaper`, a job with a deadline takes a cheaper place where that is safe.
 */
export class Estimate {
  private readonly timelines = new Map<Pool, Timeline>();
  private readonly quotas: QuotaPlan;
  /** By pool index, the latest start so far. */
  private readonly nextStartMs: Float64Array;
  /** By pool index, the work of placed jobs that have dependencies. They do not move `nextStartMs`. */
  private readonly laterMs: Float64Array;
  private readonly backlogs: Backlog[] = [];
  private rough: RoughEstimate | undefined;
  private effort = 0;
  private added = 0;
  private readonly expectedRuns = new Map<Job, ExpectedRun | undefined>();
  /** When arrays, and the jobs of a quote, finish. */
  private readonly finishById = new Map<string, number>();
  /** For each array with `maxRunning`, when its tasks finish, in the order that they were added. */
  private readonly cappedArrayEnds = new Map<string, number[]>();

  /** Gives an earlier estimate for a held job, if one is still valid. */
  earlier: ((job: Job) => ExpectedRun | undefined) | undefined;
  /** The effort that has gone into this estimate and its branches. */
  readonly totalEffort: { effort: number };

  /**
   * @param drafts the jobs of a quote, which have not arrived but may depend on each other.
   * @param base an estimate to extend. It is only read, and must not change while this one is in use.
   */
  constructor(
    private readonly view: View,
    private readonly predictMs: Predictor,
    private readonly drafts: readonly Job[] = [],
    private readonly base?: Estimate,
  ) {
    this.nextStartMs =
      base?.nextStartMs.slice() ?? new Float64Array(view.pools.length).fill(view.nowMs);
    this.laterMs = base?.laterMs.slice() ?? new Float64Array(view.pools.length);
    this.quotas = new QuotaPlan((run) => this.ofRun(run).finishMs, base?.quotas);
    this.totalEffort = base?.totalEffort ?? { effort: 0 };
    if (!base) return;
    this.earlier = base.earlier;
    this.effort = base.effort;
    this.added = base.added;
    this.backlogs.push(...base.backlogs);
  }

  /** An estimate that extends this one with the jobs of a quote, and leaves this one unchanged. */
  branchFor(drafts: readonly Job[]): Estimate {
    return new Estimate(this.view, this.predictMs, drafts, this);
  }

  /** Adds the jobs that have reservations, each in its reserved pool. */
  addAsReserved(): this {
    const alone = new Map(this.view.pools.map((pool) => [pool, [pool]]));
    const poolsOf = ({ reservation }: Job) => reservation && alone.get(reservation.pool);
    const jobs = reservedJobs(this.view);
    return this.addInOrder(jobs, poolsOf, (job) => job.reservation && job.pools, OF_RESERVED);
  }

  /** Adds the ready jobs that have reservations, each wherever it could start early. */
  addReservedEarly(): this {
    const isReady = (job: Job) => job.phase !== 'held' && job.reservation !== undefined;
    return this.addInOrder(
      reservedJobs(this.view),
      (job) => (isReady(job) ? this.poolsUpToPriceOf(job.reservation!.pool, job) : undefined),
      (job) => (isReady(job) ? job.pools : undefined),
      OF_RESERVED,
    );
  }

  /** Adds the jobs that are assigned to pools and have no reservation. */
  addAssigned(): this {
    const total = totalOf(this.view.pools, ({ assigned }) => assigned.size);
    for (const pool of this.view.pools) {
      if (pool.assigned.size === 0) continue;
      const alone = [pool];
      const poolsOf = ({ reservation, phase }: Job) =>
        reservation || phase === 'held' || phase === 'queued' ? undefined : alone;
      const jobsRead = (OF_QUEUE.predictions * pool.assigned.size) / total;
      const sampling = { jobsRead, predictions: jobsRead };
      this.addInOrder(pool.assigned.snapshot(), poolsOf, poolsOf, sampling);
    }
    return this;
  }

  /** Adds the queued jobs that have no reservation, up to the first for which `isBehind` is true. */
  addQueued(isBehind?: (job: Job) => boolean): this {
    const jobs = this.view.queue.snapshot();
    const ahead = isBehind ? takeUntil(jobs, isBehind) : jobs;
    return this.addInOrder(ahead, (job) =>
      job.reservation || job.phase === 'held' ? undefined : job.pools,
    );
  }

  /**
   * Places jobs one by one until `MOST_EFFORT` is spent, and makes a backlog of the rest.
   * @param backlogPoolsOf used for the backlog. It must give the same array for jobs with the same pools.
   */
  addInOrder(
    jobs: ListView,
    poolsOf: PoolsOf,
    backlogPoolsOf = poolsOf,
    sampling = OF_QUEUE,
  ): this {
    let position = 0;
    for (; position < jobs.length && this.effort < MOST_EFFORT; position++) {
      const job = jobs.at(position)!;
      const pools = poolsOf(job);
      if (pools) this.add(job, pools);
    }
    if (position === jobs.length) return this;
    const { view, nextStartMs, predictMs, timelineOf, quotas } = this;
    const context = { nowMs: view.nowMs, nextStartMs, predictMs, timelineOf, quotas };
    this.totalEffort.effort += EFFORT_PER_JOB * sampling.jobsRead;
    this.backlogs.push(new Backlog(sliceOf(jobs, position), backlogPoolsOf, sampling, context));
    return this;
  }

  /** Adds the job after its dependencies. Returns undefined if its pools are all down. */
  add(job: Job, pools = job.pools): ExpectedRun | undefined {
    if (this.knows(job)) return this.expectedRunOf(job);
    this.addAwaited(job.after);
    if (job.run) return this.keep(job, this.ofRun(job.run));
    return this.keep(job, this.inBacklog(job) ?? this.place(job, pools));
  }

  /** As `add`, but uses the rough estimate once much effort has been spent. */
  addHeld(job: Job): void {
    if (this.knows(job)) return;
    this.addAwaited(job.after);
    this.keep(job, this.roughly(job));
  }

  /** Adds a job that arrived after the estimate was made. It is placed like a waiting job even if it has started. */
  append(job: Job, pools: readonly Pool[]): void {
    if (this.knows(job)) return;
    this.addAwaited(job.after);
    this.keep(job, this.place(job, pools));
  }

  /** Adds the jobs that these entries of `Job.after` stand for, and all that those wait for. */
  addAwaited(ids: readonly string[]): void {
    if (ids.length === 0) return;
    // An explicit stack, because a long chain of dependencies would overflow the call stack.
    const pending: Job[] = [];
    for (this.pushUnknown(ids, pending); pending.length > 0;) {
      const job = pending.at(-1)!;
      const isKnown = this.knows(job);
      const assumed = isKnown ? undefined : this.assumedRun(job);
      if (!isKnown && !assumed && this.pushUnknown(job.after, pending)) continue;
      pending.pop();
      if (!isKnown) this.keep(job, assumed ?? this.roughly(job));
    }
  }

  /** Whether the job has been added, or is in a backlog. */
  has(job: Job): boolean {
    return this.knows(job) || this.backlogs.some((backlog) => backlog.startsOf(job));
  }

  private knows(job: Job): boolean {
    return this.expectedRuns.has(job) || (this.base?.knows(job) ?? false);
  }

  private expectedRunOf(job: Job): ExpectedRun | undefined {
    return this.expectedRuns.get(job) ?? this.base?.expectedRunOf(job);
  }

  private keep(job: Job, expected: ExpectedRun | undefined): ExpectedRun | undefined {
    this.expectedRuns.set(job, expected);
    this.added++;
    return expected;
  }

  private spend(effort: number): void {
    this.effort += effort;
    this.totalEffort.effort += effort;
  }

  /** Pushes the named jobs that are not yet in the estimate, with the first on top. Returns whether there were any. */
  private pushUnknown(ids: readonly string[], pending: Job[]): boolean {
    const before = pending.length;
    for (let index = ids.length - 1; index >= 0; index--) {
      const id = ids[index]!;
      const single = this.view.job(id);
      if (single) {
        if (!this.knows(single)) pending.push(single);
      } else if (this.knownFinishMs(id) === undefined) {
        const jobs = this.sampleOf(id);
        const unknown = jobs.filter((job) => !this.knows(job));
        if (unknown.length === 0) this.finishById.set(id, this.lastFinishMs(jobs));
        for (const job of unknown.reverse()) pending.push(job);
      }
    }
    this.spend(EFFORT_PER_JOB * (pending.length - before));
    return pending.length > before;
  }

  /** The jobs that an entry of `Job.after` names, or a sample of them that ends with the last. */
  private sampleOf(id: string): readonly Job[] {
    const jobs = jobsNamed(id, this.view, this.drafts);
    if (jobs.length <= TASKS_SAMPLED) return jobs;
    this.totalEffort.effort += jobs.length;
    const stride = jobs.length / TASKS_SAMPLED;
    const sample = Array.from({ length: TASKS_SAMPLED }, (_, n) =>
      jobs.at(-1 - Math.floor(n * stride))!,
    );
    const isCounted = (job: Job) => job.run !== undefined || this.has(job);
    return this.backlogs.length > 0 && sample.every(isCounted) ? sample.reverse() : jobs;
  }

  /** Once much effort is spent, a job's reservation or earlier estimate is used, and its dependencies are skipped. */
  private assumedRun(job: Job): ExpectedRun | undefined {
    if (this.effort < ROUGH_FROM_EFFORT) return undefined;
    if (!job.reservation) return job.phase === 'held' ? this.earlier?.(job) : undefined;
    const { pool, startMs } = job.reservation;
    const finishMs = Math.max(this.view.nowMs, startMs) + holdMs(job, pool, this.predictMs(job));
    return { pool, startMs, finishMs, waitMs: 0, freeCpus: 0 };
  }

  private roughly(job: Job): ExpectedRun | undefined {
    if (job.run) return this.ofRun(job.run);
    const inBacklog = this.inBacklog(job);
    if (inBacklog || this.effort < ROUGH_FROM_EFFORT)
      return inBacklog ?? this.place(job, job.pools);
    this.rough ??= new RoughEstimate(
      this.nextStartMs.map((atMs, index) => atMs + this.laterMs[index]!),
    );
    const expected = this.rough.add(job, this.predictMs(job), this.readyMs(job));
    if (expected && job.array) this.cappedArrayEnds.get(job.array.id)?.push(expected.finishMs);
    return expected;
  }

  /** The times of a job that a backlog already counts. It takes no further capacity. */
  private inBacklog(job: Job): ExpectedRun | undefined {
    for (const backlog of this.backlogs) {
      const startIn = backlog.startsOf(job);
      if (!startIn) continue;
      const [predictedMs, fromMs] = [this.predictMs(job), this.readyMs(job)];
      let best: ExpectedRun | undefined;
      for (const pool of backlog.poolsOf(job)!) {
        const earliestMs = Math.max(fromMs, startIn(pool));
        const expected = expectedInPool(
          job,
          pool,
          this.timelineOf(pool),
          this.quotas,
          predictedMs,
          earliestMs,
        );
        if (expected && (!best || expected.finishMs < best.finishMs)) best = expected;
      }
      return best;
    }
    return undefined;
  }

  /** Chooses a pool and a start for the job, and takes that capacity. */
  private place(job: Job, pools: readonly Pool[]): ExpectedRun | undefined {
    this.spend(EFFORT_PER_JOB + pools.length);
    const fromMs = this.readyMs(job);
    if (fromMs === Infinity) return undefined;
    const prefersCheaper =
      this.view.prefersCheaper && job.deadlineMs < Infinity && pools.length > 1;
    const deep = this.added > BACKFILL_DEPTH || this.backlogs.length > 0;
    const predictedMs = this.predictMs(job);
    let best: ExpectedRun | undefined;
    let bestMs = Infinity;
    let cheapest: ExpectedRun | undefined;
    for (const pool of pools) {
      const searchFromMs = deep
        ? Math.max(fromMs, this.nextStartMs[pool.index]!, this.quotas.lastStartMs(job, pool))
        : fromMs;
      // Most pools can be ruled out without a search of their timelines.
      const atBest = { pool, finishMs: searchFromMs + holdMs(job, pool, predictedMs) };
      if (best && atBest.finishMs >= bestMs && !(prefersCheaper && isCheaper(atBest, cheapest)))
        continue;
      const expected = expectedInPool(
        job,
        pool,
        this.timelineOf(pool),
        this.quotas,
        predictedMs,
        searchFromMs,
      );
      if (!expected) continue;
      const comparedMs = comparedFinishMs(job, expected);
      if (!best || comparedMs < bestMs) {
        best = expected;
        bestMs = comparedMs;
      }
      if (prefersCheaper && isCheaper(expected, cheapest) && isSafe(job, expected))
        cheapest = expected;
    }
    if (!best) return undefined;
    if (cheapest && cheapest.pool.price < best.pool.price) best = cheapest;
    const handedMs = best.startMs - best.waitMs;
    const turnMs = this.turnInPoolMs(job, best, fromMs);
    this.timelineOf(best.pool).take(job, handedMs, best.finishMs);
    this.quotas.take(job, best.pool, handedMs, best.finishMs);
    if (job.after.length === 0) this.nextStartMs[best.pool.index] = turnMs;
    else this.laterMs[best.pool.index]! += best.pool.shareOf(job) * (best.finishMs - handedMs);
    if (job.array) this.cappedArrayEnds.get(job.array.id)?.push(best.finishMs);
    return best;
  }

  /** When the jobs behind this one may start. While it waits only for a quota, those that do not share that pass it. */
  private turnInPoolMs(job: Job, expected: ExpectedRun, readyMs: number): number {
    const { pool, startMs, finishMs, waitMs } = expected;
    if (pool.drawsOf(job).length === 0) return startMs - waitMs;
    const fromMs = Math.max(readyMs, this.nextStartMs[pool.index]!);
    const roomMs = this.timelineOf(pool).earlyStart(job, finishMs - startMs, fromMs);
    return Math.min(startMs - waitMs, roomMs);
  }

  private poolsUpToPriceOf({ price }: Pool, job: Job): readonly Pool[] {
    const prefersCheaper =
      this.view.prefersCheaper && job.deadlineMs < Infinity && job.pools.length > 1;
    return prefersCheaper ? job.pools.filter((pool) => pool.price <= price) : job.pools;
  }

  private ofRun(run: Run): ExpectedRun {
    return expectedOfRun(run, this.predictMs, this.view.nowMs);
  }

  private readyMs(job: Job): number {
    if (job.hold) return Infinity;
    let readyMs = Math.max(this.view.nowMs, this.turnStartMs(job));
    for (const id of job.after) readyMs = Math.max(readyMs, this.finishOf(id));
    return readyMs;
  }

  /** When an array's `maxRunning` lets its next task start. */
  private turnStartMs({ array }: Job): number {
    if (array?.maxRunning === undefined) return -Infinity;
    if (!this.cappedArrayEnds.has(array.id))
      this.cappedArrayEnds.set(
        array.id,
        this.base?.cappedArrayEnds.get(array.id)?.slice() ?? this.runningEnds(array.id),
      );
    return this.cappedArrayEnds.get(array.id)!.at(-array.maxRunning) ?? -Infinity;
  }

  private runningEnds(arrayId: string): number[] {
    return this.view.pools
      .flatMap((pool) => [...pool.running].filter(({ job }) => job.array?.id === arrayId))
      .map((run) => this.ofRun(run).finishMs)
      .sort((a, b) => a - b);
  }

  private knownFinishMs(id: string): number | undefined {
    return this.finishById.get(id) ?? this.base?.knownFinishMs(id);
  }

  private finishOf(id: string): number {
    const single = this.view.job(id);
    if (single) return this.expectedRunOf(single)?.finishMs ?? Infinity;
    let finishMs = this.knownFinishMs(id);
    if (finishMs === undefined)
      this.finishById.set(id, (finishMs = this.lastFinishMs(this.sampleOf(id))));
    return finishMs;
  }

  private lastFinishMs(jobs: readonly Job[]): number {
    let lastMs = -Infinity;
    for (const job of jobs)
      lastMs = Math.max(lastMs, this.expectedRunOf(job)?.finishMs ?? Infinity);
    return lastMs;
  }

  private readonly timelineOf = (pool: Pool): Timeline => {
    let timeline = this.timelines.get(pool);
    if (!timeline) {
      timeline = this.base?.timelineOf(pool).copy() ?? this.leftByRuns(pool);
      this.timelines.set(pool, timeline);
    }
    return timeline;
  };

  private leftByRuns(pool: Pool): Timeline {
    return pool.timelineUntil((run) => {
      this.totalEffort.effort++;
      return this.ofRun(run).finishMs;
    });
  }
}

function isCheaper(
  { pool, finishMs }: Pick<ExpectedRun, 'pool' | 'finishMs'>,
  than: ExpectedRun | undefined,
): boolean {
  return !than || (pool.price - than.pool.price || finishMs - than.finishMs) < 0;
}

/** The jobs that an entry of `Job.after` stands for, among those that have arrived and those of a quote. */
export function jobsNamed(id: string, view: View, drafts: readonly Job[]): Job[] {
  const job = view.job(id);
  if (job) return [job];
  return [...view.jobsNamed(id), ...drafts.filter((job) => job.id === id || job.array?.id === id)];
}
