import type { Decision } from '../engine/decision.ts';
import { Engine } from '../engine/engine.ts';
import type { Outcome, Policy, Run } from '../engine/policy.ts';
import { GridlarkError } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import type { Indexed } from '../model/indexed.ts';
import type { OnRefusal } from '../model/job.ts';
import { stallAfterMs } from '../model/recovery.ts';
import type {
  BackgroundMetrics,
  FailureCounts,
  JobResult,
  PredictionMetrics,
  Refusals,
} from '../model/results.ts';
import { wholeMs } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { cutRuntimeMs, type SkipCounts, type WorkloadJob } from '../model/workload.ts';
import { Arrivals } from './arrivals.ts';
import { Clusters } from './background/clusters.ts';
import { EventQueue, type TimedEvent } from './event-queue.ts';
import { DOWN, Faults, type Failures, type PoolChange } from './failures.ts';
import { PredictionScore } from './predictions.ts';
import { Rows } from './rows.ts';

export interface Replay {
  /** In file order, without the skipped. */
  readonly jobs: Indexed<JobResult>;
  readonly skipped: SkipCounts;
  readonly refusals: Refusals | undefined;
  readonly prediction: PredictionMetrics | undefined;
  readonly failures: FailureCounts | undefined;
  readonly backgrounds: readonly BackgroundMetrics[];
}

interface ReplayOptions {
  readonly onRefusal?: OnRefusal;
  readonly failures?: Failures & { readonly seed: number };
  readonly onProgress?: (ended: number, total: number) => void;
  /** Makes the scheduler of a site that has a background. Without it, backgrounds are left out. */
  readonly clusterPolicy?: () => Policy;
  /** Called after every round, for tests. */
  readonly onRound?: (engine: Engine, nowMs: number) => void;
}

/** Feeds a log to the engine on a virtual clock. Only this module acts on a job's run time. */
export function replay(
  jobs: readonly WorkloadJob[],
  grid: Grid,
  policy: Policy,
  options: ReplayOptions = {},
): Replay {
  const clusters = Clusters.of(grid, options.clusterPolicy);
  // `Object.assign` keeps the sites in one V8 shape. A spread would not, which slows every read.
  const sites = grid.sites.map((site) =>
    Object.assign({}, site, {
      foreignQueue: clusters?.has(site) ?? false,
      overheadMs: 0,
      // A policy can read its sites, and a background holds the future.
      background: undefined,
    }),
  );
  return new Replayer(jobs, new Engine({ sites }, policy), policy, clusters, options).run();
}

interface Execution extends TimedEvent {
  readonly run: Run;
  readonly outcome: Outcome | 'stalled';
}

/** One replay. A job's id in the engine is its position in the file, because a log's own ids may repeat. */
class Replayer {
  private readonly rows: Rows;
  private readonly arrivals: Arrivals;
  private readonly completions = new EventQueue<Execution>();
  /** Runs that were stopped or lost. Their completions are still in the heap, and count for nothing. */
  private readonly stopped = new Set<Run>();
  private readonly faults: Faults | undefined;
  private readonly score: PredictionScore | undefined;
  /** How many runs have begun and not ended. */
  private executing = 0;
  private arrivalsUndecided = false;
  private nowMs = -Infinity;

  constructor(
    private readonly jobs: readonly WorkloadJob[],
    private readonly engine: Engine,
    private readonly policy: Policy,
    private readonly clusters: Clusters | undefined,
    private readonly options: ReplayOptions,
  ) {
    const { onRefusal = 'best-effort', failures } = options;
    const rows = (this.rows = new Rows(jobs, options.onProgress));
    const answerArrivals = () => {
      if (this.arrivalsUndecided) this.decide();
    };
    this.arrivals = new Arrivals(jobs, { engine, rows, onRefusal, answerArrivals });
    const scope = { pools: engine.pools, jobs: jobs.length, fromMs: this.arrivals.nextMs };
    this.faults = failures && new Faults(failures, failures.seed, scope);
    this.score = policy.predictMs && new PredictionScore(engine, policy.predictMs.bind(policy));
  }

  run(): Replay {
    const { rows, arrivals, completions, faults, clusters } = this;
    clusters?.measureFrom(arrivals.nextMs);
    while (rows.ended < this.jobs.length) {
      const ownMs = this.nextOwnMs();
      const nowMs = (this.nowMs = Math.min(ownMs, clusters?.nextMs ?? Infinity));
      for (let due = completions.takeDue(nowMs); due; due = completions.takeDue(nowMs)) {
        if (this.stopped.size === 0 || !this.stopped.delete(due.run)) this.complete(due);
      }
      for (let due = faults?.takeDue(nowMs); due; due = faults?.takeDue(nowMs))
        this.changePool(due);
      if (clusters) {
        const anyWaited = this.anyWaits;
        this.runClusters(clusters);
        if (nowMs < ownMs && !anyWaited) continue;
        clusters.report(this.engine, nowMs);
      }
      while (arrivals.nextMs === nowMs) {
        const id = arrivals.submitNext();
        if (id) this.score?.onArrival(this.engine.job(id)!, cutRuntimeMs(this.jobs[Number(id)]!));
        this.arrivalsUndecided = true;
      }
      this.decide();
      this.score?.afterRound(nowMs);
      this.options.onRound?.(this.engine, nowMs);
    }
    return {
      jobs: rows.results(),
      skipped: rows.skipped,
      refusals: arrivals.refusals,
      prediction: this.score?.metrics(),
      failures: faults?.counts,
      backgrounds: clusters?.metrics(this.nowMs) ?? [],
    };
  }

  /** Whether any job of ours has arrived and not begun. */
  private get anyWaits(): boolean {
    return this.engine.size > this.executing;
  }

  /** The next event but for those at clusters. */
  private nextOwnMs(): number {
    const { arrivals, completions, engine, faults, clusters } = this;
    const nextMs = Math.min(arrivals.nextMs, completions.nextMs, engine.nextWakeMs);
    const isIdle = nextMs === Infinity && (clusters?.nextMs ?? Infinity) === Infinity;
    // Outages never end, so they count as a next event only while a pool is down: its return may let a job start.
    if (isIdle && (faults?.allUp ?? true)) throw leftWaiting(this.jobs.length - this.rows.ended);
    return faults ? Math.min(nextMs, faults.nextMs) : nextMs;
  }

  private decide(): void {
    this.arrivalsUndecided = false;
    const { engine, clusters, nowMs } = this;
    for (let again = true; again;) {
      again = this.carryOut(engine.decide(nowMs));
      if (!clusters?.isDue(nowMs)) continue;
      // What we handed over or took back has changed a cluster's queue.
      again ||= this.anyWaits;
      this.runClusters(clusters);
      clusters.report(engine, nowMs);
    }
  }

  private runClusters(clusters: Clusters): void {
    for (const run of clusters.advance(this.nowMs)) {
      this.engine.onBegin(run.job.id, this.nowMs, this.nowMs);
      this.begin(run);
    }
  }

  /** Returns whether anything was reported back, so that the engine must decide again. */
  private carryOut(decisions: readonly Decision[]): boolean {
    let reported = false;
    for (const decision of decisions) {
      switch (decision.type) {
        case 'start':
          if (decision.run.pending) this.handOver(decision.run);
          else this.begin(decision.run);
          break;
        case 'stop':
        case 'withdraw':
          if (decision.type === 'withdraw') this.clusters!.countWithdrawal(decision.run);
          this.abandon(decision.run);
          this.end(decision.run, 'requeued');
          reported = true;
          break;
        case 'drop':
          if (!decision.job.promise)
            this.rows.stateChance(Number(decision.job.id), decision.job.chance);
          this.rows.settle(Number(decision.job.id), 'cancelled');
          break;
        case 'promise':
          this.rows.promise(decision.job, decision.promise, this.nowMs);
          break;
        case 'work':
          this.engine.onAnswer(
            decision.requestId,
            this.policy.work?.(decision.input) ?? null,
            this.nowMs,
          );
          reported = true;
          break;
        case 'reserve':
          break;
      }
    }
    return reported;
  }

  private handOver(run: Run): void {
    this.rows.start(Number(run.job.id), run, Infinity);
    this.clusters!.handOver(run);
  }

  private begin(run: Run): void {
    this.executing++;
    this.score?.onStart(run);
    const index = Number(run.job.id);
    const beginMs = run.startMs + run.transferMs;
    this.rows.start(index, run, beginMs);
    if (this.faults?.stalls(index)) {
      const atMs = beginMs + stallAfterMs(run.allowedMs);
      this.completions.add({ atMs, index, run, outcome: 'stalled' });
      return;
    }
    const neededMs = wholeMs(cutRuntimeMs(this.jobs[index]!) / run.pool.speed);
    this.completions.add({
      atMs: beginMs + Math.min(neededMs, run.allowedMs),
      index,
      run,
      // Run times are already cut at the limit, so only a budget can end a job early.
      outcome: neededMs > run.allowedMs ? 'timeout' : 'completed',
    });
  }

  private complete({ run, outcome }: Execution): void {
    if (outcome !== 'stalled') return void this.end(run, outcome);
    this.faults!.counts.stalls++;
    if (this.lose(run) === 'requeued') this.engine.avoid(run.job.id, run.pool);
  }

  private changePool({ index, up }: PoolChange): void {
    const pool = this.engine.pools[index]!;
    this.engine.onCapacity(pool, up ? pool.size : DOWN, this.nowMs);
    for (const run of [...pool.running]) {
      this.abandon(run);
      this.lose(run);
    }
    this.clusters?.setUp(pool, up, this.nowMs);
  }

  private abandon(run: Run): void {
    if (!run.pending) this.stopped.add(run);
  }

  private lose(run: Run): Outcome {
    const index = Number(run.job.id);
    const ranMs = Math.min(run.allowedMs, Math.max(0, this.nowMs - run.pool.beginMs(run)));
    return this.end(run, this.faults!.hit(index), ranMs);
  }

  private end(run: Run, reported: Outcome, ranMs?: number): Outcome {
    const { job } = run;
    if (!run.pending) this.executing--;
    this.clusters?.remove(run, this.nowMs);
    const index = Number(job.id);
    const { cost, outcome } = this.engine.onEnd(job.id, reported, this.nowMs, ranMs);
    if (outcome === 'requeued') {
      this.rows.requeue(index, cost);
    } else {
      this.rows.finish(index, cost, this.nowMs);
      this.rows.settle(index, outcome);
    }
    return outcome;
  }
}

function leftWaiting(waiting: number): GridlarkError {
  return new GridlarkError(
    'failed',
    `the policy left ${plural(waiting, 'job')} waiting on an idle grid, and asked for no later round`,
  );
}
