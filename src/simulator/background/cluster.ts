import { Engine } from '../../engine/engine.ts';
import type { Job, Policy, Pool, Run } from '../../engine/policy.ts';
import type { WaitModel } from '../../engine/waits/wait-model.ts';
import type { SiteSpec } from '../../model/grid.ts';
import type { BackgroundMetrics } from '../../model/results.ts';
import { totalOf } from '../../model/total.ts';
import { SECOND_MS } from '../../model/units.ts';
import { cutRuntimeMs, type WorkloadJob } from '../../model/workload.ts';
import { Arrivals } from '../arrivals.ts';
import { EventQueue, type TimedEvent } from '../event-queue.ts';
import { DOWN } from '../failures.ts';
import { Rows } from '../rows.ts';
import { clusterGrid, othersJobs, ownJob } from './cluster-input.ts';
import { Listings } from './listings.ts';

interface RunEvent extends TimedEvent {
  readonly run: Run;
}

/**
 * A simulated cluster that is not ours: an engine of its own, in whose one queue wait a log's jobs and those
 * that we hand over. It says when ours begin, and is told when they end.
 */
export class Cluster {
  /** How many of our runs were taken back, to go elsewhere. */
  withdrawn = 0;
  private readonly engine: Engine;
  private readonly listings: Listings;

  /** Other people's jobs. The id of each in the engine is its position here. */
  private readonly others: readonly WorkloadJob[];
  private readonly rows: Rows;
  private readonly arrivals: Arrivals;
  private readonly completions = new EventQueue<RunEvent>();
  /** Those that have yet to be listed, because their dependencies have not ended. */
  private readonly held = new Set<Job>();

  /** Our runs, until their input has arrived. */
  private readonly handovers = new EventQueue<RunEvent>();
  /** Our runs by their ids here, and the reverse. Each attempt has an id of its own. */
  private readonly ownRuns = new Map<string, Run>();
  private readonly ownIds = new Map<Run, string>();
  private handedOver = 0;

  private isUndecided = false;
  private submitted = 0;
  private readonly firstSubmitMs: number;
  private lastSubmitMs = 0;
  private measuredFromMs = Infinity;
  private endedCpuMs = 0;

  constructor(
    private readonly site: SiteSpec,
    log: readonly WorkloadJob[],
    policy: Policy,
  ) {
    const grid = clusterGrid(site);
    const engine = (this.engine = new Engine(grid, policy));
    this.listings = new Listings(engine.pools);
    this.others = othersJobs(log, grid);
    const rows = (this.rows = new Rows(this.others));
    this.arrivals = new Arrivals(this.others, { engine, rows, onRefusal: 'best-effort' });
    this.firstSubmitMs = log.length > 0 ? this.arrivals.nextMs : 0;
  }

  get nextMs(): number {
    const { arrivals, completions, handovers, engine } = this;
    return Math.min(arrivals.nextMs, completions.nextMs, handovers.nextMs, engine.nextWakeMs);
  }

  isDue(nowMs: number): boolean {
    return this.isUndecided || this.nextMs <= nowMs;
  }

  waitsIn(pool: Pool): WaitModel {
    return this.listings.modelOf(pool);
  }

  /** Takes the events of this instant and runs a round. Returns those of our runs that begin. */
  advance(nowMs: number): Run[] {
    const { arrivals, completions, handovers } = this;
    for (let due = completions.takeDue(nowMs); due; due = completions.takeDue(nowMs))
      if (due.run.job.run) this.endOther(due.run, 'completed', nowMs);
    while (arrivals.nextMs === nowMs) this.submitOther(nowMs);
    for (let due = handovers.takeDue(nowMs); due; due = handovers.takeDue(nowMs))
      this.submitOwn(due.run, nowMs);
    return this.decide(nowMs);
  }

  /** The job joins the queue once its input has arrived. */
  handOver(run: Run): void {
    const index = this.handedOver++;
    const id = `own ${index}`;
    this.ownRuns.set(id, run);
    this.ownIds.set(run, id);
    this.handovers.add({ atMs: run.startMs + run.transferMs, index, run });
  }

  /** A run of ours has ended, or leaves before it began. */
  remove(run: Run, nowMs: number): void {
    const id = this.ownIds.get(run)!;
    this.ownIds.delete(run);
    this.ownRuns.delete(id);
    const job = this.engine.job(id);
    if (job) this.end(job, 'cancelled', nowMs);
  }

  /** Other people's jobs that run in a pool are lost when it goes down. Remove ours first. */
  setUp({ name }: Pool, up: boolean, nowMs: number): void {
    const pool = this.engine.pools.find((each) => each.name === name)!;
    this.engine.onCapacity(pool, up ? pool.size : DOWN, nowMs);
    for (const run of [...pool.running]) this.endOther(run, 'lost', nowMs);
    this.isUndecided = true;
  }

  measureFrom(fromMs: number): void {
    this.measuredFromMs = fromMs;
  }

  metrics(nowMs: number): BackgroundMetrics {
    const { engine, rows, site } = this;
    const running = engine.pools.flatMap((pool) => [...pool.running]);
    const usedMs = this.endedCpuMs + totalOf(running, (run) => this.measuredCpuMs(run, nowMs));
    const offeredMs = totalOf(site.pools, ({ cpus }) => cpus) * (nowMs - this.measuredFromMs);
    const hasRunOut = this.arrivals.nextMs === Infinity;
    return {
      site: site.name,
      withdrawn: this.withdrawn,
      jobs: this.submitted,
      skippedByReason: rows.skipped,
      utilisation: offeredMs > 0 ? usedMs / offeredMs : 0,
      precededBy: Math.max(0, this.firstSubmitMs - this.measuredFromMs) / SECOND_MS,
      outlastedBy: hasRunOut ? (nowMs - this.lastSubmitMs) / SECOND_MS : 0,
    };
  }

  private submitOther(nowMs: number): void {
    this.lastSubmitMs = nowMs;
    const id = this.arrivals.submitNext();
    if (id === undefined) return;
    this.submitted++;
    const job = this.engine.job(id)!;
    if (job.phase === 'held') this.held.add(job);
    else this.listOther(job, nowMs);
  }

  private listOther(job: Job, nowMs: number): void {
    this.listings.onSubmit(job, this.others[Number(job.id)]!.limitMs, nowMs);
  }

  private submitOwn(run: Run, nowMs: number): void {
    const id = this.ownIds.get(run);
    if (id === undefined) return;
    const refusal = this.engine.onArrival(ownJob(id, run, nowMs), nowMs);
    if (refusal) throw new Error(`${run.pool.label} refused job ${run.job.id}: ${refusal.reason}`);
    this.listings.onSubmit(this.engine.job(id)!, run.allowedMs, nowMs);
  }

  private decide(nowMs: number): Run[] {
    this.isUndecided = false;
    for (const job of this.held) {
      if (job.phase === 'held') continue;
      this.held.delete(job);
      if (job.phase !== 'ended') this.listOther(job, nowMs);
    }
    const begun: Run[] = [];
    for (const decision of this.engine.decide(nowMs)) {
      if (decision.type === 'drop') this.rows.settle(Number(decision.job.id), 'cancelled');
      if (decision.type !== 'start') continue;
      const { run } = decision;
      this.listings.onStart(run);
      const own = this.ownRuns.get(run.job.id);
      if (own) {
        begun.push(own);
      } else {
        const index = Number(run.job.id);
        this.completions.add({ atMs: nowMs + cutRuntimeMs(this.others[index]!), index, run });
      }
    }
    return begun;
  }

  private endOther(run: Run, outcome: 'completed' | 'lost', nowMs: number): void {
    this.endedCpuMs += this.measuredCpuMs(run, nowMs);
    this.rows.settle(Number(run.job.id), outcome);
    this.end(run.job, outcome, nowMs);
  }

  private end(job: Job, outcome: 'completed' | 'lost' | 'cancelled', nowMs: number): void {
    this.engine.onEnd(job.id, outcome, nowMs);
    this.listings.onEnd(job, nowMs);
    this.isUndecided = true;
  }

  private measuredCpuMs({ job, startMs }: Run, endMs: number): number {
    return job.cpus * Math.max(0, endMs - Math.max(startMs, this.measuredFromMs));
  }
}
