import type { Engine } from '../engine/engine.ts';
import { negotiate, withChanges } from '../engine/quotes/negotiation.ts';
import { runToEnd } from '../engine/quotes/search.ts';
import { groupBy } from '../model/group-by.ts';
import { hasTerms, isFinal, type JobSpec, type OnRefusal } from '../model/job.ts';
import type { Refusals } from '../model/results.ts';
import type { WorkloadJob } from '../model/workload.ts';
import { resolveLinks } from './links.ts';
import type { Rows } from './rows.ts';

interface Parts {
  readonly engine: Engine;
  readonly rows: Rows;
  readonly onRefusal: OnRefusal;
  /** Has the policy answer the jobs that have arrived so far. */
  readonly answerArrivals?: () => void;
}

/** Submits a log's jobs to the engine, as their users would have. */
export class Arrivals {
  private readonly links: ReadonlyMap<number, readonly number[]>;
  /** Places in the file, by submit time. */
  private readonly order: readonly number[];
  private arrived = 0;
  private withdrawn = 0;

  constructor(
    private readonly jobs: readonly WorkloadJob[],
    private readonly parts: Parts,
  ) {
    this.links = resolveLinks(jobs);
    this.order = jobs
      .map((_, index) => index)
      .sort((a, b) => jobs[a]!.submitMs - jobs[b]!.submitMs);
    this.skipUnfitDependencies();
  }

  get nextMs(): number {
    const { jobs, order, arrived } = this;
    return arrived < jobs.length ? jobs[order[arrived]!]!.submitMs : Infinity;
  }

  get refusals(): Refusals | undefined {
    if (this.parts.onRefusal === 'best-effort') return undefined;
    return { offersAccepted: this.parts.rows.amended.size, withdrawn: this.withdrawn };
  }

  /** Returns the job's id, if it is now waiting in the engine. */
  submitNext(): string | undefined {
    const { engine, rows } = this.parts;
    const index = this.order[this.arrived++]!;
    if (rows.stateOf(index) === 'rejected') return undefined;
    const awaited = this.links.get(index)?.filter((other) => rows.stateOf(other) !== 'completed');
    const dependencyFailed = awaited?.some((other) => isFinal(rows.stateOf(other)));
    const asked = this.specOf(index, awaited?.map(String));
    const spec = dependencyFailed ? asked : this.agreed(index, asked);
    const refusal = engine.onArrival(spec ?? asked, asked.submitMs);
    if (refusal) {
      rows.skip(index, `fits no pool (${refusal.by})`);
      return undefined;
    }
    if (spec && !dependencyFailed) return spec.id;
    // It arrives only to leave, so that the engine drops the dependants that came before it.
    const outcome = spec ? 'cancelled' : 'rejected';
    if (!spec) this.withdrawn++;
    engine.onEnd(asked.id, outcome, asked.submitMs);
    rows.settle(index, outcome);
    return undefined;
  }

  /** A dependant may arrive first, and must not wait for a job that will be turned away. */
  private skipUnfitDependencies(): void {
    const edges = [...this.links].flatMap(([dependant, after]) =>
      after.map((dependency) => ({ dependant, dependency })),
    );
    const edgesTo = groupBy(edges, (edge) => edge.dependency);
    const unfit = new Set<number>();
    for (const index of edgesTo.keys()) {
      const refusal = this.parts.engine.whyNoPool(this.specOf(index));
      if (!refusal) continue;
      this.parts.rows.skip(index, `fits no pool (${refusal.by})`);
      unfit.add(index);
    }
    for (const index of unfit) {
      for (const { dependant } of edgesTo.get(index) ?? []) {
        if (!unfit.has(dependant)) this.parts.rows.skip(dependant, 'depends on a skipped job');
        unfit.add(dependant);
      }
    }
  }

  /** The job on the terms that it ends up with, or nothing if it is withdrawn. */
  private agreed(index: number, spec: JobSpec): JobSpec | undefined {
    const { engine, rows, onRefusal, answerArrivals } = this.parts;
    if (onRefusal === 'best-effort' || !hasTerms(spec) || engine.whyNoPool(spec)) return spec;
    // A quote must take account of what the earlier arrivals of this instant were promised.
    if (engine.makesPromises) answerArrivals?.();
    const { quote, verdict, changes } = runToEnd(
      negotiate(engine, [spec], spec.submitMs, { onRefusal }),
    );
    if (verdict !== 'granted') rows.stateChance(index, quote.chance);
    if (verdict !== 'amended') return verdict === 'rejected' ? undefined : spec;
    rows.amended.add(index);
    return withChanges(spec, changes);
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
      groups: job.groups,
      memoryBytes: job.memoryBytes,
      gpus: job.gpus,
      features: job.features,
      nodes: job.nodes,
      gpuType: job.gpuType,
      layout: job.layout,
      limitMs: job.limitMs ?? job.runtimeMs,
      priority: job.priority,
      deadlineMs: job.deadlineMs,
      budget: job.budget,
      site: job.site,
      origin: job.origin,
      inputBytes: job.inputBytes,
      inputAt: job.inputAt,
      barred: job.barred,
      timeLimits: job.timeLimits,
      restartable: job.restartable,
      after,
    };
  }
}
