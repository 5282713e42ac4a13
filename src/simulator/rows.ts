import type { Job, Run } from '../engine/policy.ts';
import type { DeadlinePromise, FinalState, JobState } from '../model/job.ts';
import type { JobResult } from '../model/results.ts';
import type { WorkloadJob } from '../model/workload.ts';

type Row = { -readonly [Field in keyof JobResult]: JobResult[Field] };

const PROGRESS_EVERY = 1024;

/** What has become of each job so far, by its place in the file. */
export class Rows {
  ended = 0;
  readonly skipped: Record<string, number> = {};
  /** Jobs whose terms were replaced by a counter-offer. */
  readonly amended = new Set<number>();
  /** Each is made when it is first needed. */
  private readonly rows: (Row | undefined)[];
  private readonly skippedRows = new Set<Row>();

  constructor(
    private readonly jobs: readonly WorkloadJob[],
    private readonly onProgress?: (ended: number, total: number) => void,
  ) {
    this.rows = jobs.map(() => undefined);
  }

  /** In file order, without the skipped. */
  results(): JobResult[] {
    return this.jobs
      .map((_, index) => this.row(index))
      .filter((row) => row.state !== 'rejected' || !this.skippedRows.has(row));
  }

  stateOf(index: number): JobState {
    return this.row(index).state;
  }

  promise(job: Job, { kind, probability }: DeadlinePromise, nowMs: number): void {
    const index = Number(job.id);
    if (job.submitMs !== nowMs || this.amended.has(index)) return;
    const row = this.row(index);
    row.promise = kind;
    row.probability = probability;
  }

  start(index: number, { pool }: Run, beginMs: number): void {
    const row = this.row(index);
    row.state = 'running';
    row.site = pool.site.name;
    row.pool = pool.name;
    row.startMs = beginMs;
  }

  requeue(index: number, cost: number): void {
    const row = this.row(index);
    row.cost += cost;
    row.state = 'queued';
  }

  finish(index: number, cost: number, nowMs: number): void {
    const row = this.row(index);
    row.cost += cost;
    row.finishMs = nowMs;
    // A job may be lost while its input travels.
    if (row.startMs! > nowMs) row.startMs = nowMs;
  }

  skip(index: number, reason: string): void {
    this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
    this.skippedRows.add(this.row(index));
    this.settle(index, 'rejected');
  }

  settle(index: number, state: FinalState): void {
    this.row(index).state = state;
    if (++this.ended % PROGRESS_EVERY === 0) this.onProgress?.(this.ended, this.rows.length);
  }

  private row(index: number): Row {
    return (this.rows[index] ??= blankRow(this.jobs[index]!));
  }
}

function blankRow(job: WorkloadJob): Row {
  return {
    id: job.id,
    name: job.name,
    user: job.user,
    state: 'queued',
    site: undefined,
    pool: undefined,
    cpus: job.cpus,
    submitMs: job.submitMs,
    startMs: undefined,
    finishMs: undefined,
    limitMs: job.limitMs ?? job.runtimeMs,
    deadlineMs: job.deadlineMs,
    promise: undefined,
    probability: undefined,
    cost: 0,
  };
}
