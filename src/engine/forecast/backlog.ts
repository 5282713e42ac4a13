import { fitsWithin } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Line } from './line.ts';
import { Load } from './load.ts';
import type { Job, Pool } from '../policy.ts';
import type { Timeline } from '../reservations/timeline.ts';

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

export interface Sampling {
  /** How many jobs have their pools and sizes read. */
  readonly looks: number;
  /** How many of those have their run times predicted, which costs more. */
  readonly predictions: number;
}

/** The jobs of one stretch that have the same pools. */
interface Group {
  /** What they all ask for, which says how much the sample stands for. */
  cpuMs: number;
  readonly sample: Job[];
}

/**
 * Jobs too far back in a line to be placed one by one. Their work is added up from so many looks along
 * the line, and poured like a fluid into the room that their pools have left.
 */
export class Backlog {
  /** The fronts before each stretch, and after the last. */
  private readonly fronts: Float64Array[];
  private positions: Map<Job, number> | undefined;
  private searches = 0;

  constructor(
    private readonly jobs: Line,
    readonly poolsOf: PoolsOf,
    private readonly sampling: Sampling,
    private readonly basin: Basin,
  ) {
    const looks = Math.min(jobs.length, Math.ceil(sampling.looks));
    const stretches = Math.min(looks, STRETCHES);
    const edge = (stretch: number) => Math.floor((looks * stretch) / stretches);
    this.fronts = [basin.frontMs.slice()];
    for (let stretch = 0; stretch < stretches; stretch++) {
      const groups = this.groupsAmong(edge(stretch), edge(stretch + 1), jobs.length / looks);
      // Jobs with a choice of pools go where those with little choice have left room.
      for (const [pools, group] of [...groups].sort(([a], [b]) => a.length - b.length))
        this.pour(group, pools);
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

  /** Each group's first job is in its sample, so that a few jobs for a scarce pool are not missed. */
  private groupsAmong(from: number, to: number, weight: number): Map<readonly Pool[], Group> {
    const groups = new Map<readonly Pool[], Group>();
    const sampledShare = (this.sampling.predictions * weight) / this.jobs.length;
    for (let look = from; look < to; look++) {
      const job = this.jobs.at(Math.floor((look + ((look * GOLDEN_RATIO) % 1)) * weight))!;
      const pools = this.poolsOf(job);
      if (!pools) continue;
      let group = groups.get(pools);
      if (!group) groups.set(pools, (group = { cpuMs: 0, sample: [] }));
      group.cpuMs += weight * cpuMsOf(job);
      if (group.sample.length === 0 || (look * Math.SQRT2) % 1 < sampledShare)
        group.sample.push(job);
    }
    return groups;
  }

  private pour({ cpuMs, sample }: Group, eligible: readonly Pool[]): void {
    const { nowMs, frontMs, timelineOf, predictMs } = this.basin;
    const load = new Load();
    for (const job of sample)
      if (eligible.some(({ capacity }) => fitsWithin(job, capacity)))
        load.add(job, Math.max(1, predictMs(job)));
    const pools = eligible.filter((pool) => load.jobsPerMs(pool, pool.capacity) > 0);
    if (pools.length === 0) return;
    let atMs = pools.reduce((first, { index }) => Math.min(first, frontMs[index]!), Infinity);
    for (let jobsLeft = (load.jobs * cpuMs) / totalOf(sample, cpuMsOf); jobsLeft > 0;) {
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

function cpuMsOf({ cpus, estimateMs }: Job): number {
  return cpus * Math.max(1, estimateMs);
}
