import type { Decision } from '../engine/decision.ts';
import { Engine } from '../engine/engine.ts';
import { counterOffers, withChanges } from '../engine/negotiation.ts';
import type { Job, Outcome, Policy, Run } from '../engine/policy.ts';
import { GridlarkError } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import { groupBy } from '../model/group-by.ts';
import {
  hasTerms,
  isFinal,
  type DeadlinePromise,
  type JobSpec,
  type OnRefusal,
} from '../model/job.ts';
import type { JobResult, PredictionMetrics, Refusals } from '../model/results.ts';
import { wholeMs } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { cutRuntimeMs, type SkipCounts, type WorkloadJob } from '../model/workload.ts';
import { Completions, type Completion } from './completions.ts';
import { resolveLinks } from './links.ts';
import { PredictionScore } from './predictions.ts';

export interface Replay {
  /** In file order, without the skipped. */
  readonly jobs: readonly JobResult[];
  readonly skipped: SkipCounts;
  readonly refusals: Refusals | undefined;
  readonly prediction: PredictionMetrics | undefined;
}

export interface ReplayOptions {
  readonly onRefusal?: OnRefusal;
  readonly onProgress?: (ended: number, total: number) => void;
  /** Called after every round, for tests. */
  readonly onRound?: (engine: Engine) => void;
}

/** Feeds a log to the engine on a virtual clock. Only this module reads a job's run time. */
export function replay(
  jobs: readonly WorkloadJob[],
  grid: Grid,
  policy: Policy,
  options: ReplayOptions = {},
): Replay {
  return new Replayer(jobs, new Engine(grid, policy), policy, options).run();
}

interface Execution extends Completion {
  readonly run: Run;
  readonly outcome: Outcome;
}

type Row = { -readonly [Field in keyof JobResult]: JobResult[Field] };

const PROGRESS_EVERY = 1024;

/** The engine knows a job by its place in the file, because a log's own ids may repeat. */
class Replayer {
  private readonly rows: Row[];
  private readonly links: ReadonlyMap<number, readonly number[]>;
  private readonly completions = new Completions<Execution>();
  /** Runs that were stopped. Their completions are still in the heap, and count for nothing. */
  private readonly stopped = new Set<Run>();
  private readonly skipped: Record<string, number> = {};
  private readonly skippedRows = new Set<Row>();
  /** Rows whose terms were replaced by a counter-offer. */
  private readonly amendedRows = new Set<Row>();
  private readonly negotiates: boolean;
  private readonly score: PredictionScore | undefined;
  private withdrawn = 0;
  private arrivalsUndecided = false;
  private nowMs = -Infinity;
  private ended = 0;

  constructor(
    private readonly jobs: readonly WorkloadJob[],
    private readonly engine: Engine,
    private readonly policy: Policy,
    private readonly options: ReplayOptions,
  ) {
    this.rows = jobs.map(blankRow);
    this.links = resolveLinks(jobs);
    this.negotiates = (options.onRefusal ?? 'best-effort') !== 'best-effort';
    this.score =
      policy.predictMs && new PredictionScore(engine, policy.predictMs.bind(policy), jobs.length);
  }

  run(): Replay {
    const { jobs, engine, completions } = this;
    this.skipUnfitDependencies();
    const arrivals = jobs
      .map((_, index) => index)
      .sort((a, b) => jobs[a]!.submitMs - jobs[b]!.submitMs);
    let arrived = 0;
    const nextArrivalMs = () =>
      arrived < jobs.length ? jobs[arrivals[arrived]!]!.submitMs : Infinity;

    while (this.ended < jobs.length) {
      const nowMs = Math.min(nextArrivalMs(), completions.nextMs, engine.nextWakeMs);
      if (nowMs === Infinity) throw stalled(jobs.length - this.ended);
      this.nowMs = nowMs;
      for (let due = completions.takeDue(nowMs); due; due = completions.takeDue(nowMs)) {
        if (!this.stopped.delete(due.run)) this.end(due.index, due.outcome);
      }
      while (nextArrivalMs() === nowMs) this.arrive(arrivals[arrived++]!);
      this.decide();
      this.score?.afterRound(nowMs);
      this.options.onRound?.(engine);
    }
    const refusals = { offersAccepted: this.amendedRows.size, withdrawn: this.withdrawn };
    return {
      jobs: this.rows.filter((row) => row.state !== 'rejected' || !this.skippedRows.has(row)),
      skipped: this.skipped,
      refusals: this.negotiates ? refusals : undefined,
      prediction: this.score?.metrics(),
    };
  }

  private decide(): void {
    this.arrivalsUndecided = false;
    while (this.carryOut(this.engine.decide(this.nowMs)));
  }

  /** A dependant may arrive first, and must not wait for a job that will be turned away. */
  private skipUnfitDependencies(): void {
    const edges = [...this.links].flatMap(([dependant, after]) =>
      after.map((dependency) => ({ dependant, dependency })),
    );
    const edgesTo = groupBy(edges, (edge) => edge.dependency);
    const unfit = new Set<number>();
    for (const index of edgesTo.keys()) {
      const refusal = this.engine.whyNoPool(this.specOf(index));
      if (!refusal) continue;
      this.skip(index, `fits no pool (${refusal.by})`);
      unfit.add(index);
    }
    for (const index of unfit) {
      for (const { dependant } of edgesTo.get(index) ?? []) {
        if (!unfit.has(dependant)) this.skip(dependant, 'depends on a skipped job');
        unfit.add(dependant);
      }
    }
  }

  private arrive(index: number): void {
    if (this.rows[index]!.state === 'rejected') return;
    const awaited = this.links
      .get(index)
      ?.filter((other) => this.rows[other]!.state !== 'completed');
    const doomed = awaited?.some((other) => isFinal(this.rows[other]!.state));
    const asked = this.specOf(index, awaited?.map(String));
    const spec = this.negotiates && !doomed ? this.negotiate(index, asked) : asked;
    const refusal = this.engine.onArrival(spec ?? asked, this.nowMs);
    if (refusal) {
      this.skip(index, `fits no pool (${refusal.by})`);
    } else if (!spec) {
      // It arrives only to leave, so that the engine drops the dependants that came before it.
      this.withdrawn++;
      this.end(index, 'rejected');
    } else if (doomed) {
      this.end(index, 'cancelled');
    } else {
      this.score?.onArrival(this.engine.job(spec.id)!, cutRuntimeMs(this.jobs[index]!));
    }
    this.arrivalsUndecided = true;
  }

  /** The job on the terms that it ends up with, or nothing if it is withdrawn. */
  private negotiate(index: number, spec: JobSpec): JobSpec | undefined {
    const { engine, nowMs } = this;
    if (!hasTerms(spec) || engine.whyNoPool(spec)) return spec;
    // A quote must take account of what the earlier arrivals of this instant were promised.
    if (this.arrivalsUndecided && engine.makesPromises) this.decide();
    if (!engine.quote([spec], nowMs).refusal) return spec;
    if (this.options.onRefusal === 'withdraw') return undefined;
    const [offer] = counterOffers(engine, [spec], nowMs);
    if (!offer) return spec;
    this.amendedRows.add(this.rows[index]!);
    return withChanges(spec, offer.changes);
  }

  /** Field by field: the run time stays behind, and a spread here would slow a whole replay by a third. */
  private specOf(index: number, after?: readonly string[]): JobSpec {
    const job = this.jobs[index]!;
    return {
      id: String(index),
      submitMs: job.submitMs,
      cpus: job.cpus,
      name: job.name,
      user: job.user,
      memoryBytes: job.memoryBytes,
      gpus: job.gpus,
      features: job.features,
      nodes: job.nodes,
      limitMs: job.limitMs ?? job.runtimeMs,
      priority: job.priority,
      deadlineMs: job.deadlineMs,
      budget: job.budget,
      site: job.site,
      origin: job.origin,
      inputBytes: job.inputBytes,
      restartable: job.restartable,
      after,
    };
  }

  /** Returns whether anything was reported back, so that the engine must decide again. */
  private carryOut(decisions: readonly Decision[]): boolean {
    let reported = false;
    for (const decision of decisions) {
      switch (decision.type) {
        case 'start':
          this.start(decision.run);
          break;
        case 'stop':
        case 'withdraw':
          this.stopped.add(decision.run);
          this.end(Number(decision.run.job.id), 'requeued');
          reported = true;
          break;
        case 'drop':
          this.settle(Number(decision.job.id), 'cancelled');
          break;
        case 'promise':
          this.notePromise(decision.job, decision.promise);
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

  private notePromise(job: Job, { kind, probability }: DeadlinePromise): void {
    const row = this.rows[Number(job.id)]!;
    if (job.submitMs !== this.nowMs || this.amendedRows.has(row)) return;
    row.promise = kind;
    row.probability = probability;
  }

  private start(run: Run): void {
    this.score?.onStart(run);
    const index = Number(run.job.id);
    const row = this.rows[index]!;
    const neededMs = wholeMs(cutRuntimeMs(this.jobs[index]!) / run.pool.speed);
    row.state = 'running';
    row.site = run.pool.site.name;
    row.pool = run.pool.name;
    row.startMs = run.startMs + run.transferMs;
    this.completions.add({
      atMs: row.startMs + Math.min(neededMs, run.allowedMs),
      index,
      run,
      // Run times are already cut at the limit, so only a budget can end a job early.
      outcome: neededMs > run.allowedMs ? 'timeout' : 'completed',
    });
  }

  private end(index: number, outcome: Outcome): void {
    const row = this.rows[index]!;
    const { run, cost } = this.engine.onEnd(String(index), outcome, this.nowMs);
    row.cost += cost;
    if (outcome === 'requeued') {
      row.state = 'queued';
      return;
    }
    if (run) row.finishMs = this.nowMs;
    this.settle(index, outcome);
  }

  private skip(index: number, reason: string): void {
    this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
    this.skippedRows.add(this.rows[index]!);
    this.settle(index, 'rejected');
  }

  private settle(index: number, state: Row['state']): void {
    this.rows[index]!.state = state;
    if (++this.ended % PROGRESS_EVERY === 0)
      this.options.onProgress?.(this.ended, this.jobs.length);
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

function stalled(waiting: number): GridlarkError {
  return new GridlarkError(
    'failed',
    `the policy left ${plural(waiting, 'job')} waiting on an idle grid, and asked for no later round`,
  );
}
