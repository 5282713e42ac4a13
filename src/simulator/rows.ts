import type { Job, Pool, Run } from '../engine/policy.ts';
import { picked, type Indexed } from '../model/indexed.ts';
import type { DeadlinePromise, FinalState, JobState } from '../model/job.ts';
import type { JobResult } from '../model/results.ts';
import type { WorkloadJob } from '../model/workload.ts';

const PROGRESS_EVERY = 1024;

/**
 * The result of each job so far, by its position in the file. It is stored in columns, since one object for
 * each job would take several times the memory.
 */
export class Rows {
  ended = 0;
  readonly skipped: Record<string, number> = {};
  /** Jobs whose terms were replaced by a counter-offer. */
  readonly amended = new Set<number>();
  private readonly states: JobState[];
  private readonly pools: (Pool | undefined)[];
  /** `NaN` until the job starts, or ends. */
  private readonly startsMs: Float64Array;
  private readonly finishesMs: Float64Array;
  private readonly costs: Float64Array;
  /** The odds that were stated for deadlines with no promise. */
  private readonly chances = new Map<number, number>();
  private readonly promises = new Map<number, DeadlinePromise>();
  private readonly skippedPlaces = new Set<number>();

  constructor(
    private readonly jobs: readonly WorkloadJob[],
    private readonly onProgress?: (ended: number, total: number) => void,
  ) {
    this.states = jobs.map(() => 'queued');
    this.pools = jobs.map(() => undefined);
    this.startsMs = new Float64Array(jobs.length).fill(NaN);
    this.finishesMs = this.startsMs.slice();
    this.costs = new Float64Array(jobs.length);
  }

  /** In file order, without the skipped. */
  results(): Indexed<JobResult> {
    const all = { length: this.jobs.length, at: (index: number) => this.resultOf(index) };
    if (this.skippedPlaces.size === 0) return all;
    const places = this.jobs.map((_, index) => index);
    return picked(
      all,
      places.filter((index) => !this.skippedPlaces.has(index)),
    );
  }

  stateOf(index: number): JobState {
    return this.states[index]!;
  }

  promise(job: Job, promise: DeadlinePromise, nowMs: number): void {
    const index = Number(job.id);
    if (job.submitMs === nowMs && !this.amended.has(index)) this.promises.set(index, promise);
  }

  stateChance(index: number, chance: number | undefined): void {
    if (chance !== undefined && !this.chances.has(index)) this.chances.set(index, chance);
  }

  /** @param beginMs `Infinity` for a job that has yet to begin in a foreign queue. */
  start(index: number, { job, pool }: Run, beginMs: number): void {
    if (!job.promise) this.stateChance(index, job.chance);
    this.states[index] = 'running';
    this.pools[index] = pool;
    this.startsMs[index] = beginMs;
  }

  requeue(index: number, cost: number): void {
    this.costs[index]! += cost;
    this.states[index] = 'queued';
  }

  finish(index: number, cost: number, nowMs: number): void {
    this.costs[index]! += cost;
    this.finishesMs[index] = nowMs;
    // A job may be lost while its input travels, or while it is pending.
    if (this.startsMs[index]! > nowMs) this.startsMs[index] = nowMs;
  }

  skip(index: number, reason: string): void {
    this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
    this.skippedPlaces.add(index);
    this.settle(index, 'rejected');
  }

  settle(index: number, state: FinalState): void {
    this.states[index] = state;
    if (++this.ended % PROGRESS_EVERY === 0) this.onProgress?.(this.ended, this.jobs.length);
  }

  private resultOf(index: number): JobResult {
    const job = this.jobs[index]!;
    const pool = this.pools[index];
    const promise = this.promises.size > 0 ? this.promises.get(index) : undefined;
    return {
      id: job.id,
      name: job.name,
      user: job.user,
      state: this.states[index]!,
      site: pool?.site.name,
      pool: pool?.name,
      cpus: job.cpus,
      submitMs: job.submitMs,
      startMs: unlessNaN(this.startsMs[index]!),
      finishMs: unlessNaN(this.finishesMs[index]!),
      limitMs: job.limitMs ?? job.runtimeMs,
      deadlineMs: job.deadlineMs,
      promise: promise?.kind,
      probability: promise?.probability,
      chance: promise?.probability ?? this.chances.get(index),
      cost: this.costs[index]!,
    };
  }
}

function unlessNaN(value: number): number | undefined {
  return Number.isNaN(value) ? undefined : value;
}
