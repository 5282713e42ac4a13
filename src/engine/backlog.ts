import { thawed } from '../model/frozen-list.ts';
import { fitsWithin, tallyOf, type Resources, type Tally } from '../model/resources.ts';
import { SECOND_MS } from '../model/units.ts';
import type { Line } from './line.ts';
import type { Job, Pool } from './policy.ts';
import type { Timeline } from './timeline.ts';

/** A line of jobs is poured in so many stretches. Within one, starts are spread evenly. */
const STRETCHES = 16;
/** A pool's room is read at times that lie this share further and further from now. */
const STEP_GROWTH = 0.25;
/** To index a line costs about as much as this many searches of it. */
const SEARCHES_BEFORE_INDEX = 50;
/** Steps of this size never fall in with a pattern that repeats along the queue. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** What the jobs are poured into. */
export interface Basin {
  readonly nowMs: number;
  /** By pool index, the time that the queue has reached there. Pouring raises it. */
  readonly frontMs: Float64Array;
  readonly timelineOf: (pool: Pool) => Timeline;
  readonly predictMs: (job: Job) => number;
}

/** The pools that a job would be served by, or nothing if it is counted elsewhere. */
export type PoolsOf = (job: Job) => readonly Pool[] | undefined;

/**
 * Jobs too far back in a line to be placed one by one. A sample of them is poured into the room that
 * their pools have left, like a fluid, so the cost does not grow with the line.
 */
export class Backlog {
  /** The fronts before each stretch, and after the last. */
  private readonly fronts: Float64Array[];
  private positions: Map<Job, number> | undefined;
  private searches = 0;

  constructor(
    private readonly jobs: Line,
    readonly poolsOf: PoolsOf,
    mostSamples: number,
    private readonly basin: Basin,
  ) {
    const samples = Math.min(jobs.length, Math.ceil(mostSamples));
    const stretches = Math.min(samples, STRETCHES);
    const weight = jobs.length / samples;
    this.fronts = [basin.frontMs.slice()];
    for (let stretch = 1, sample = 0; stretch <= stretches; stretch++) {
      const loads = new Map<readonly Pool[], Load>();
      for (; sample < (samples * stretch) / stretches; sample++) {
        const job = jobs.at(Math.floor((sample + ((sample * GOLDEN_RATIO) % 1)) * weight))!;
        const pools = poolsOf(job);
        if (!pools) continue;
        if (!loads.has(pools)) loads.set(pools, new Load(job));
        loads.get(pools)!.add(job, weight, Math.max(1, basin.predictMs(job)));
      }
      // Jobs with a choice of pools go where those with little choice have left room.
      for (const [pools, load] of [...loads].sort(([a], [b]) => a.length - b.length))
        this.pour(load, pools);
      this.fronts.push(basin.frontMs.slice());
    }
  }

  /** When the line should reach the job in each pool. Nothing, if the job was not poured here. */
  turnOf(job: Job): ((pool: Pool) => number) | undefined {
    const position = this.poolsOf(job) ? this.positionOf(job) : -1;
    if (position < 0) return undefined;
    const along = (position / this.jobs.length) * (this.fronts.length - 1);
    const [before, after] = this.fronts.slice(Math.floor(along)) as [Float64Array, Float64Array];
    return ({ index }) =>
      Math.ceil(before[index]! + (along % 1) * (after[index]! - before[index]!));
  }

  private positionOf(job: Job): number {
    if (++this.searches <= SEARCHES_BEFORE_INDEX) return this.jobs.indexOf(job);
    this.positions ??= new Map(
      Array.from({ length: this.jobs.length }, (_, position) => [
        this.jobs.at(position)!,
        position,
      ]),
    );
    return this.positions.get(job) ?? -1;
  }

  private pour(load: Load, eligible: readonly Pool[]): void {
    const { nowMs, frontMs, timelineOf } = this.basin;
    const pools = thawed(eligible).filter((pool) => fitsWithin(load.least, pool.capacity));
    if (pools.length === 0) return;
    let atMs = pools.reduce((first, { index }) => Math.min(first, frontMs[index]!), Infinity);
    for (let jobsLeft = load.jobs; jobsLeft > 0;) {
      let untilMs = atMs + Math.max(SECOND_MS, STEP_GROWTH * (atMs - nowMs));
      for (const { index } of pools)
        if (frontMs[index]! > atMs) untilMs = Math.min(untilMs, frontMs[index]!);
      let jobsPerMs = 0;
      for (const pool of pools)
        if (frontMs[pool.index]! <= atMs)
          jobsPerMs += load.jobsPerMs(pool, timelineOf(pool).freeAt((atMs + untilMs) / 2));
      const served = jobsPerMs * (untilMs - atMs);
      atMs = served < jobsLeft ? untilMs : Math.ceil(atMs + jobsLeft / jobsPerMs);
      jobsLeft -= served;
    }
    for (const { index } of pools) frontMs[index] = Math.max(frontMs[index]!, atMs);
  }
}

/** The work of some jobs that have the same pools. */
class Load {
  jobs = 0;
  readonly least: Tally;
  private runMs = 0;
  /** Each resource, times the time for which it is held. */
  private readonly held: Tally = { cpus: 0, memoryBytes: 0, gpus: 0 };

  constructor(first: Resources) {
    this.least = tallyOf(first);
  }

  add({ cpus, memoryBytes, gpus }: Resources, copies: number, runMs: number): void {
    const { least, held } = this;
    const totalMs = copies * runMs;
    this.jobs += copies;
    this.runMs += totalMs;
    held.cpus += cpus * totalMs;
    held.memoryBytes += memoryBytes * totalMs;
    held.gpus += gpus * totalMs;
    least.cpus = Math.min(least.cpus, cpus);
    least.memoryBytes = Math.min(least.memoryBytes, memoryBytes);
    least.gpus = Math.min(least.gpus, gpus);
  }

  /** How fast this much of a pool gets through such jobs. */
  jobsPerMs(pool: Pool, free: Resources): number {
    const { least, held, runMs, jobs } = this;
    const atOnce = Math.min(
      sideBySide(free.cpus, least.cpus, held.cpus / runMs),
      sideBySide(free.memoryBytes, least.memoryBytes, held.memoryBytes / runMs),
      sideBySide(free.gpus, least.gpus, held.gpus / runMs),
    );
    return atOnce / (pool.overheadMs + runMs / jobs / pool.speed);
  }
}

/** How many jobs of a mean need share one resource. A remainder too small for any of them is wasted. */
function sideBySide(free: number, least: number, mean: number): number {
  if (mean === 0) return Infinity;
  return Math.max(0, least === 0 ? free : Math.floor(free / least) * least) / mean;
}
