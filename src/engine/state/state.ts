import type { Grid } from '../../model/grid.ts';
import type { JobSpec } from '../../model/job.ts';
import { allowanceMs, type Overheads } from '../../model/overheads.ts';
import { statesNodes } from '../../model/nodes.ts';
import { fitsWithin, type Resources } from '../../model/resources.ts';
import type { Decision } from '../decision.ts';
import { Dependencies } from './dependencies.ts';
import { Entry, type ActiveRun } from './entry.ts';
import { Claim } from '../nodes/first-room.ts';
import { NodeRequests } from '../nodes/request.ts';
import { Ledger } from '../reservations/ledger.ts';
import type { Job, Policy, StartOptions } from '../policy.ts';
import { PoolState } from './pool.ts';
import { PoolLists } from './pool-lists.ts';
import { JobQueue } from './queue.ts';
import { QuotaUse } from './quotas.ts';
import { JobTable } from './job-table.ts';

/** The most `reserve` decisions to report at once. Each is a database write, and one fault can cause very many. */
const REPORTS_AT_ONCE = 2000;

const byPriority = (a: Job, b: Job) => b.priority - a.priority;

export function orderOf(policy: Policy): (a: Job, b: Job) => number {
  return policy.order ?? byPriority;
}

/** All jobs and pools, and the changes of a job's phase. It checks nothing: its callers do. */
export class State {
  nowMs = -Infinity;
  /** In the grid's order. Policies are given copies. */
  readonly pools: readonly PoolState[];
  readonly jobs = new JobTable();
  readonly queue: JobQueue;
  readonly quotaUse = new QuotaUse();
  readonly dependencies = new Dependencies(this.jobs);
  readonly ledger = new Ledger(this.dependencies);
  decisions: Decision[] = [];
  /** As in `Round`. */
  readied: Entry[] = [];
  unbacked: Entry[] = [];
  /** Whether reservations are being postponed, or replaced after a loss. Either may take several rounds. */
  postponing = false;
  repairing = false;
  /** When reservations were last postponed. */
  postponedMs = -Infinity;
  /** Jobs whose changed reservations are still to be reported. */
  readonly unreported: Entry[] = [];
  private reports = 0;
  /** How many jobs wait in pools' queues. */
  assigned = 0;
  /** The next place in the order of arrival. */
  sequence = 0;
  private readonly lists: PoolLists;
  private readonly requests = new NodeRequests();
  /** Whether any pool states its nodes, or gives whole ones. */
  readonly hasNodes: boolean;

  constructor(
    readonly grid: Grid,
    order: (a: Job, b: Job) => number,
    readonly overheads: Overheads,
    original?: State,
  ) {
    this.pools = grid.sites
      .flatMap((site) => site.pools.map((spec) => ({ site, spec })))
      .map(
        ({ site, spec }, index) =>
          new PoolState(spec, site, index, this, original?.pools[index]!.nodes),
      );
    this.hasNodes = this.pools.some(({ spec }) => statesNodes(spec) || spec.wholeNodes);
    this.lists = new PoolLists(this.pools);
    this.queue = new JobQueue((a, b) => order(a, b) || a.sequence - b.sequence);
  }

  /** Whether other starts and reservations must wait until those of firm promises are repaired. */
  get promisesFirst(): boolean {
    return this.postponing || this.repairing;
  }

  /** Tells the caller of a reservation that the engine itself has moved or dropped. */
  report(job: Entry): void {
    if (this.reports++ >= REPORTS_AT_ONCE) this.unreported.push(job);
    else this.decisions.push({ type: 'reserve', job, reservation: job.reservation });
  }

  reportLost(jobs: readonly Entry[]): void {
    for (const job of jobs) {
      this.report(job);
      this.noteIfUnbacked(job);
    }
  }

  /** Lists the job in `unbacked` if it has a firm promise and no usable reservation. */
  noteIfUnbacked(job: Entry): void {
    const isSafe = job.reservation && job.reservation.pool.availability !== 'paused';
    if (job.promise?.kind === 'firm' && !isSafe) this.unbacked.push(job);
  }

  takeDecisions(): Decision[] {
    while (this.reports < REPORTS_AT_ONCE && this.unreported.length > 0) {
      const job = this.unreported.pop()!;
      if (!job.run && job.phase !== 'ended') this.report(job);
    }
    const { decisions } = this;
    this.decisions = [];
    this.reports = 0;
    return decisions;
  }

  /** Makes the record of a job without adding it. `offset` is its position among jobs that are quoted together. */
  draft(spec: JobSpec, offset = 0, sequence = this.sequence + offset): Entry {
    const nodesMatter = this.hasNodes || spec.layout !== undefined || spec.gpuType !== undefined;
    const job = new Entry(spec, sequence, nodesMatter ? this.requests.of(spec) : undefined);
    job.pools = job.eligible = this.lists.byOffer(job, this.lists.eligibleFor(job));
    const { avoid } = spec;
    if (avoid) {
      job.avoided = job.eligible.filter(({ name, site }) =>
        avoid.some((other) => other.site === site.name && other.pool === name),
      );
      job.pools = this.unavoided(job);
    }
    return job;
  }

  register(job: Entry): void {
    this.jobs.add(job);
    this.ledger.onChange(job);
    this.sequence++;
  }

  /** Filters a job's pools again by its remaining budget, keeping any reserved pool. The job must be in no queue. */
  reprice(job: Entry): void {
    const covered = new Set(this.lists.eligibleFor(job));
    const pools = this.pools.filter((pool) => covered.has(pool) || pool === job.reservation?.pool);
    job.eligible = this.lists.byOffer(job, this.lists.shared(pools));
    job.pools = job.reservation ? job.eligible : this.unavoided(job);
  }

  /** Brings a job's pools up to date with what it avoids, and with what is up. */
  updatePools(job: Entry): void {
    if (job.avoided.length === 0) return;
    const pools = this.unavoided(job);
    if (pools.length === job.pools.length && pools.every((pool) => job.pools.includes(pool)))
      return;
    // A job keeps the pool where it has a reservation, even if it failed there.
    if (job.reservation && !pools.includes(job.reservation.pool)) return;
    job.pools = pools;
    // Queued again, because a queue keeps a summary of its jobs' pools.
    if (job.phase === 'queued' || job.phase === 'assigned') this.enqueue(job);
  }

  enqueue(job: Entry): void {
    this.unqueue(job);
    job.phase = 'queued';
    this.queue.add(job);
  }

  /** Queues a job that was held. */
  ready(job: Entry): void {
    this.enqueue(job);
    this.readied.push(job);
  }

  assign(job: Entry, pool: PoolState, options: StartOptions | undefined): void {
    this.unqueue(job);
    job.phase = 'assigned';
    job.assignment = { pool, options };
    job.rank = options?.rank ?? 0;
    job.turn = this.sequence++;
    pool.addAssigned(job);
    this.assigned++;
  }

  hold(job: Entry): void {
    this.unqueue(job);
    job.phase = 'held';
  }

  lineUp(job: Entry, leader: ActiveRun): void {
    this.hold(job);
    job.leader = leader;
  }

  /** Sets a job's due time. A queued job is removed for the change, since the queue may be sorted by it. */
  readonly setDue = (job: Entry, dueMs: number): void => {
    if (job.phase === 'queued') this.queue.delete(job);
    job.dueMs = dueMs;
    if (job.phase === 'queued') this.queue.add(job);
  };

  /** The run time at which the job is stopped: its limit, the pool's limit, or what its budget pays for. */
  allowedMs(job: Entry, pool: PoolState, price: number): number {
    return Math.min(pool.enforcedLimitMs(job), pool.maxTimeMs(job), pool.affordableMs(job, price));
  }

  /** The time that the job is allowed for its launch. */
  launchMs(job: Job): number {
    return allowanceMs(this.overheads.launchMs, job);
  }

  graceMs(job: Entry): number {
    return job.graceMs ?? allowanceMs(this.overheads.graceMs, job);
  }

  /** The longest that the job can hold CPUs in the pool. The wait in a foreign queue has no bound. */
  firmMs(job: Entry, pool: PoolState, price = pool.price): number {
    return pool.foreign ? Infinity : this.boundMs(job, pool, price);
  }

  /** What the job would hold if it started now, if that delays no reservation. */
  roomFor(
    job: Entry,
    pool: PoolState,
    price = pool.price,
    wanted?: Resources | Claim,
  ): Resources | undefined {
    const fit = pool.fitOf(job);
    if (!fit?.needsPlacing) return pool.roomFor(job);
    const { nowMs, ledger } = this;
    const { now } = pool.nodeUse;
    const endMs = nowMs + this.firmMs(job, pool, price);
    const firm =
      ledger.reservations.size > 0 && !pool.foreign
        ? ledger.timelineFor(job, pool, nowMs)
        : undefined;
    const isFree = (held: Resources | undefined) =>
      held && fitsWithin(held, pool.free) && pool.nodeUse.isFree(held);
    if (fit.made(wanted) && isFree(wanted) && (firm?.fits(wanted, nowMs, endMs) ?? true))
      return wanted;
    if (wanted instanceof Claim) {
      const spans = [now, wanted.left];
      const held = firm ? firm.roomFor(job, nowMs, endMs, spans) : fit.place(spans);
      if (isFree(held)) return held;
    }
    const held = firm ? firm.roomFor(job, nowMs, endMs, [now]) : pool.roomFor(job);
    return isFree(held) ? held : undefined;
  }

  start(
    job: Entry,
    pool: PoolState,
    options: StartOptions | undefined,
    firmEndMs?: number,
    held?: Resources,
  ): void {
    const run = this.occupy(job, pool, options, this.nowMs, firmEndMs, held);
    this.decisions.push({ type: 'start', run });
  }

  occupy(
    job: Entry,
    pool: PoolState,
    options: StartOptions | undefined,
    startMs: number,
    firmEndMs?: number,
    held = pool.forcedRoomFor(job),
  ): ActiveRun {
    const price = options?.price ?? pool.price;
    const run: ActiveRun = {
      job,
      pool,
      held,
      startMs,
      transferMs: pool.transferMs(job),
      allowedMs: this.allowedMs(job, pool, price),
      pending: pool.foreign !== undefined,
      wait: pool.foreign?.forecast(job, pool.handoverNow),
      expectedWaitMs: pool.foreignWaitMs(job),
      expectedEndMs: startMs + pool.expectedMs(job),
      firmEndMs: firmEndMs ?? startMs + this.firmMs(job, pool, price),
      price,
      rationale: options,
      ended: { runs: 0, ranMs: 0 },
      stopping: false,
      released: false,
    };
    this.unqueue(job);
    job.phase = 'running';
    this.attach(run);
    return run;
  }

  /** Records when a run's command began, and works out its start and its ends again from that time. */
  begin(run: ActiveRun, startedMs: number): void {
    const { job, pool } = run;
    this.vacate(run);
    if (run.held === pool.heldBy(job)) run.held = pool.forcedRoomFor(job);
    run.pending = false;
    run.startMs = startedMs - run.transferMs;
    run.expectedEndMs = run.startMs + pool.holdMs(job);
    run.firmEndMs = run.startMs + this.boundMs(job, pool, run.price);
    this.attach(run);
  }

  /** Learns by how much a run that completed held its CPUs for longer than its command ran. */
  noteTurnaround(
    { pool, startMs, transferMs, ended, pending, released }: ActiveRun,
    ranMs: number,
  ): void {
    if (pending || released) return;
    ended.runs++;
    ended.ranMs += ranMs;
    pool.turnaround.add((this.nowMs - startMs - transferMs - ended.ranMs) / ended.runs);
  }

  vacate(run: ActiveRun): void {
    if (!run.released) {
      run.pool.vacate(run);
      this.ledger.onEnd(run, this.nowMs);
    }
    run.job.run = undefined;
  }

  /** Frees a run's CPUs before its job ends. The job's end is then unknown, so its dependants have no certain start. */
  release(run: ActiveRun): void {
    this.vacate(run);
    run.job.run = run;
    run.released = run.stopping = true;
    run.pending = false;
    run.firmEndMs = Infinity;
  }

  forget(job: Entry): void {
    this.retire(job);
    this.jobs.remove(job);
  }

  /** Ends a job's record, but keeps its place in `jobs` for the record that replaces it. */
  retire(job: Entry): void {
    this.unqueue(job);
    this.ledger.drop(job, this.nowMs);
    this.ledger.onChange(job);
    job.phase = 'ended';
  }

  attach(run: ActiveRun): void {
    run.job.run = run;
    this.ledger.onStart(run, this.nowMs);
    run.pool.occupy(run);
  }

  private boundMs(job: Entry, pool: PoolState, price: number): number {
    const aroundMs = this.launchMs(job) + pool.overheadMs + this.graceMs(job);
    return aroundMs + pool.transferMs(job) + this.allowedMs(job, pool, price);
  }

  private unavoided(job: Entry): readonly PoolState[] {
    const others = job.eligible.filter((pool) => !job.avoided.includes(pool));
    const anyUp = others.some((pool) => fitsWithin(job, pool.capacity));
    return anyUp ? this.lists.shared(others) : job.eligible;
  }

  private unqueue(job: Entry): void {
    if (job.phase === 'queued') this.queue.delete(job);
    job.leader = undefined;
    if (!job.assignment) return;
    job.assignment.pool.removeAssigned(job);
    job.assignment = undefined;
    this.assigned--;
  }
}
