import type { Quota } from '../../model/conditions.ts';
import { arrayOf } from '../../model/indexed.ts';
import { fitsWithin } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { ListView } from '../containers/list-view.ts';
import { JobMix } from './job-mix.ts';
import type { QuotaPlan } from './quota-plan.ts';
import type { Job, Pool } from '../policy.ts';
import type { Timeline } from '../reservations/timeline.ts';

/** The jobs are divided into this many segments. Within one, starts are spread evenly. */
const SEGMENTS = 16;
/** Free capacity is sampled in steps of time, each as long as this share of its distance from now. */
const STEP_GROWTH = 0.25;
/** Building an index of the jobs costs about as much as this many linear searches. */
const SEARCHES_BEFORE_INDEX = 50;
/** Offsets the sampled positions, so that they never line up with a pattern that repeats along the queue. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** The parts of an `Estimate` that a backlog reads and updates. */
interface BacklogContext {
  readonly nowMs: number;
  /** By pool index, when the next queued job could start there. A backlog moves it later. */
  readonly nextStartMs: Float64Array;
  readonly timelineOf: (pool: Pool) => Timeline;
  readonly quotas: QuotaPlan;
  readonly predictMs: (job: Job) => number;
}

/** The pools that a job may use in the forecast, or undefined if it is counted elsewhere. */
export type PoolsOf = (job: Job) => readonly Pool[] | undefined;

export interface Sampling {
  /** How many jobs have their pools and sizes read. */
  readonly jobsRead: number;
  /** How many of those have their run times predicted, which costs more. */
  readonly predictions: number;
}

/** The jobs of one segment that have the same pools. */
interface Group {
  /** The CPU time that the whole group asks for, to which the sample is scaled up. */
  cpuMs: number;
  readonly sample: Job[];
}

/**
 * An estimate for jobs too far back in a queue to be placed one by one. Their total work is estimated from a
 * sample, and divided by the rate at which their pools' free capacity can serve it.
 */
export class Backlog {
  /** `nextStartMs` before each segment, and after the last. */
  private readonly boundaries: Float64Array[];
  private positions: Map<Job, number> | undefined;
  private searches = 0;

  constructor(
    private readonly jobs: ListView,
    readonly poolsOf: PoolsOf,
    private readonly sampling: Sampling,
    private readonly context: BacklogContext,
  ) {
    const jobsRead = Math.min(jobs.length, Math.ceil(sampling.jobsRead));
    const segments = Math.min(jobsRead, SEGMENTS);
    const edge = (segment: number) => Math.floor((jobsRead * segment) / segments);
    this.boundaries = [context.nextStartMs.slice()];
    for (let segment = 0; segment < segments; segment++) {
      const groups = this.groupsAmong(edge(segment), edge(segment + 1), jobs.length / jobsRead);
      // Groups with the fewest pools go first, and the others use the capacity that they leave.
      for (const [pools, group] of [...groups].sort(([a], [b]) => a.length - b.length))
        this.addWork(group, pools);
      this.boundaries.push(context.nextStartMs.slice());
    }
  }

  /** The job's expected start in each pool, or undefined if it is not in this backlog. */
  startsOf(job: Job): ((pool: Pool) => number) | undefined {
    const position = this.poolsOf(job) ? this.positionOf(job) : -1;
    if (position < 0) return undefined;
    const along = (position / this.jobs.length) * (this.boundaries.length - 1);
    const [before, after] = this.boundaries.slice(Math.floor(along));
    return ({ index }) =>
      Math.ceil(before![index]! + (along % 1) * (after![index]! - before![index]!));
  }

  private positionOf(job: Job): number {
    if (++this.searches <= SEARCHES_BEFORE_INDEX) return this.jobs.indexOf(job);
    this.positions ??= new Map(arrayOf(this.jobs).map((each, position) => [each, position]));
    return this.positions.get(job) ?? -1;
  }

  /** Groups sampled jobs by their pools. Each group's first job is always kept, so a small group is not missed. */
  private groupsAmong(from: number, to: number, weight: number): Map<readonly Pool[], Group> {
    const groups = new Map<readonly Pool[], Group>();
    const sampledShare = (this.sampling.predictions * weight) / this.jobs.length;
    for (let read = from; read < to; read++) {
      const job = this.jobs.at(Math.floor((read + ((read * GOLDEN_RATIO) % 1)) * weight))!;
      const pools = this.poolsOf(job);
      if (!pools) continue;
      let group = groups.get(pools);
      if (!group) groups.set(pools, (group = { cpuMs: 0, sample: [] }));
      group.cpuMs += weight * cpuMsOf(job);
      if (group.sample.length === 0 || (read * Math.SQRT2) % 1 < sampledShare)
        group.sample.push(job);
    }
    return groups;
  }

  /** Moves the pools' `nextStartMs` on by the time that they need to serve the group. */
  private addWork({ cpuMs, sample }: Group, eligible: readonly Pool[]): void {
    const { nowMs, nextStartMs, timelineOf, quotas, predictMs } = this.context;
    const jobs = sample.filter((job) => eligible.some(({ capacity }) => fitsWithin(job, capacity)));
    const runsMs = jobs.map((job) => Math.max(1, predictMs(job)));
    const mixes = new Map<Pool, JobMix>();
    const differs = jobs.some(
      (job) => job.request ?? eligible.some((pool) => pool.drawsOf(job).length > 0),
    );
    let last: JobMix | undefined;
    for (const pool of eligible) {
      // Where neither nodes nor quotas matter, the jobs hold the same in every pool.
      if (!last || differs) last = new JobMix(pool, jobs, runsMs);
      mixes.set(pool, last);
    }
    const pools = eligible.filter((pool) => mixes.get(pool)!.jobsPerMs(pool, pool.capacity) > 0);
    if (pools.length === 0) return;
    let atMs = pools.reduce((first, { index }) => Math.min(first, nextStartMs[index]!), Infinity);
    for (let jobsLeft = (jobs.length * cpuMs) / totalOf(sample, cpuMsOf); jobsLeft > 0;) {
      let untilMs = atMs + Math.max(SECOND_MS, STEP_GROWTH * (atMs - nowMs));
      for (const { index } of pools)
        if (nextStartMs[index]! > atMs) untilMs = Math.min(untilMs, nextStartMs[index]!);
      const midMs = (atMs + untilMs) / 2;
      const leftOf = (quota: Quota, pool: Pool) => quotas.leftAt(quota, pool, midMs);
      const room = { leftOf, taken: new Map<string, number>() };
      let jobsPerMs = 0;
      for (const pool of pools)
        if (nextStartMs[pool.index]! <= atMs)
          jobsPerMs += mixes.get(pool)!.jobsPerMs(pool, timelineOf(pool).freeAt(midMs), room);
      const served = jobsPerMs * (untilMs - atMs);
      atMs = served < jobsLeft ? untilMs : Math.ceil(atMs + jobsLeft / jobsPerMs);
      jobsLeft -= served;
    }
    for (const { index } of pools) nextStartMs[index] = Math.max(nextStartMs[index]!, atMs);
  }
}

function cpuMsOf({ cpus, estimateMs }: Job): number {
  return cpus * Math.max(1, estimateMs);
}
