import type { Grid } from '../model/grid.ts';
import type { JobSpec } from '../model/job.ts';
import type { Decision } from './decision.ts';
import { Dependencies } from './dependencies.ts';
import { Entry, type ActiveRun } from './entry.ts';
import { eligiblePools } from './filters.ts';
import { Ledger } from './ledger.ts';
import type { Job, Terms } from './policy.ts';
import { PoolState } from './pool.ts';
import { JobQueue } from './queue.ts';

/** Time that real jobs take beyond their run time. Both are zero in a simulation. */
export interface Overheads {
  /** From the moment a job is due to start until its command runs. */
  readonly launchMs: number;
  /** From the request to stop until the job is killed. */
  readonly graceMs: number;
}

/** Where every job is, and the moves between those places. It checks nothing: its callers do. */
export class State {
  nowMs = -Infinity;
  readonly pools: readonly PoolState[];
  readonly jobs = new Map<string, Entry>();
  readonly queue: JobQueue;
  readonly dependencies = new Dependencies(this.jobs);
  readonly ledger = new Ledger(this.dependencies);
  decisions: Decision[] = [];
  private readonly poolLists = new Map<string, readonly PoolState[]>();
  private sequence = 0;

  constructor(
    grid: Grid,
    order: (a: Job, b: Job) => number,
    readonly overheads: Overheads,
  ) {
    this.pools = grid.sites
      .flatMap((site) => site.pools.map((spec) => ({ site, spec })))
      .map(({ site, spec }, index) => new PoolState(spec, site, index));
    Object.freeze(this.pools);
    this.queue = new JobQueue((a, b) => order(a, b) || a.sequence - b.sequence);
  }

  /** A record of the job as if it were the next but `offset` to arrive. Nothing is changed. */
  draft(spec: JobSpec, offset = 0): Entry {
    const job = new Entry(spec, this.sequence + offset);
    job.pools = this.shared(eligiblePools(job, this.pools));
    return job;
  }

  register(job: Entry): void {
    if (this.jobs.has(job.id)) throw new Error(`job ${job.id} has already arrived`);
    this.sequence++;
    this.jobs.set(job.id, job);
  }

  enqueue(job: Entry): void {
    this.unqueue(job);
    job.phase = 'queued';
    this.queue.add(job);
  }

  assign(job: Entry, pool: PoolState, terms: Terms | undefined): void {
    this.unqueue(job);
    job.phase = 'assigned';
    job.assignment = { pool, terms };
    job.rank = terms?.rank ?? 0;
    job.turn = this.sequence++;
    pool.addAssigned(job);
  }

  /** The due time may be part of the queue's order, so a queued job is taken out for the change. */
  readonly setDue = (job: Entry, dueMs: number): void => {
    if (job.phase === 'queued') this.queue.delete(job);
    job.dueMs = dueMs;
    if (job.phase === 'queued') this.queue.add(job);
  };

  allowedMs(job: Entry, pool: PoolState, price: number): number {
    return Math.min(
      pool.enforcedLimitMs(job),
      pool.spec.maxTimeMs ?? Infinity,
      pool.affordableMs(job, price),
    );
  }

  firmMs(job: Entry, pool: PoolState, price = pool.price): number {
    const { launchMs, graceMs } = this.overheads;
    return launchMs + pool.transferMs(job) + this.allowedMs(job, pool, price) + graceMs;
  }

  start(job: Entry, pool: PoolState, terms: Terms | undefined, firmEndMs?: number): void {
    this.decisions.push({
      type: 'start',
      run: this.occupy(job, pool, terms, this.nowMs, firmEndMs),
    });
  }

  occupy(
    job: Entry,
    pool: PoolState,
    terms: Terms | undefined,
    startMs: number,
    firmEndMs?: number,
  ): ActiveRun {
    const price = terms?.price ?? pool.price;
    const run: ActiveRun = {
      job,
      pool,
      startMs,
      transferMs: pool.transferMs(job),
      allowedMs: this.allowedMs(job, pool, price),
      expectedEndMs: startMs + pool.expectedMs(job),
      firmEndMs: firmEndMs ?? startMs + this.firmMs(job, pool, price),
      price,
      rationale: terms,
      stopping: false,
    };
    this.unqueue(job);
    job.phase = 'running';
    job.run = run;
    this.ledger.onStart(run, this.nowMs);
    pool.occupy(run);
    return run;
  }

  vacate(run: ActiveRun): void {
    run.pool.vacate(run);
    this.ledger.onEnd(run, this.nowMs);
    run.job.run = undefined;
  }

  forget(job: Entry): void {
    this.unqueue(job);
    this.ledger.drop(job, this.nowMs);
    job.phase = 'ended';
    this.jobs.delete(job.id);
  }

  /** Jobs with the same pools share one list. It is frozen, so that a policy cannot sort it by mistake. */
  private shared(pools: readonly PoolState[]): readonly PoolState[] {
    if (pools.length === this.pools.length) return this.pools;
    const key = pools.map((pool) => pool.index).join();
    if (!this.poolLists.has(key)) this.poolLists.set(key, Object.freeze(pools));
    return this.poolLists.get(key)!;
  }

  private unqueue(job: Entry): void {
    if (job.phase === 'queued') this.queue.delete(job);
    job.assignment?.pool.removeAssigned(job);
    job.assignment = undefined;
  }
}
