import type { JobSpec } from '../../model/job.ts';
import type { Copy } from '../engine.ts';
import type { Job, Policy, View } from '../policy.ts';
import type { Entry } from '../state/entry.ts';
import { orderOf, type State } from '../state/state.ts';
import { Estimate } from './estimate.ts';
import {
  basisOf,
  expectationOf,
  firmBasis,
  together,
  withGuessedWait,
  type Expectation,
} from './expectation.ts';
import {
  expectedOfRun,
  predictorOf,
  ranMs,
  type ExpectedRun,
  type Predictor,
} from './expected-run.ts';
import { frontOf, MOST_COPIED, type Front } from './front.ts';
import { Lookahead, type Foreseen } from './lookahead.ts';
import { QueueEstimate } from './queue-estimate.ts';
import { whyAtRisk, type Risk } from './risk.ts';

/** The parts of the engine that a forecast reads. */
interface Source {
  readonly state: State;
  readonly view: View;
  readonly policy: Policy;
  /** Calls `read` with the clock set to `nowMs`. */
  readonly at: <T>(nowMs: number, read: () => T) => T;
  readonly copy: (jobs: Iterable<Entry>) => Copy | undefined;
  readonly drafts: (specs: readonly JobSpec[]) => Entry[];
}

/**
 * The forecaster behind every expected time that a user is shown. It runs the policy ahead for the front of
 * the queue, and estimates the rest. Both are made when a waiting job is first asked about.
 */
export class QueueForecast {
  /** These two are null until they are first needed, and undefined if they cannot be made. */
  private front: Front | undefined | null = null;
  private lookahead: Lookahead | undefined | null = null;
  private estimate: QueueEstimate | undefined;

  private readonly predictMs: Predictor;

  constructor(private readonly source: Source) {
    this.predictMs = predictorOf(source.policy);
  }

  /** The work done so far, in jobs looked at. */
  get effort(): number {
    return (this.lookahead?.effort ?? 0) + (this.estimate?.effort ?? 0);
  }

  /** The job's forecast. Undefined if it has ended, waits for a release, or has no pool that is up. */
  of(id: string, nowMs: number): Expectation | undefined {
    const { state, view, at } = this.source;
    const job = state.jobs.get(id);
    if (!job || job.hold) return undefined;
    return at(nowMs, () => {
      const { run } = job;
      if (run) return this.priced(job, { ...expectedOfRun(run, this.predictMs, view.nowMs), run });
      const foreseen = this.foreseen(job);
      if (foreseen) return this.priced(job, foreseen);
      this.estimate ??= new QueueEstimate(view, state.jobs, this.predictMs);
      return this.priced(job, this.estimate.of(job));
    });
  }

  /**
   * The forecast for jobs that have not arrived, taken together.
   * @param own the policy's estimate from its quote. It knows best where it would put them in a deep queue.
   */
  ofDrafts(specs: readonly JobSpec[], nowMs: number, own?: Expectation): Expectation | undefined {
    const { at, drafts } = this.source;
    if (specs.length === 0) return undefined;
    return at(
      nowMs,
      () => this.foreseenDrafts(specs) ?? own ?? this.estimatedDrafts(drafts(specs)),
    );
  }

  /** What the job's expected times rest on, and by default its promise too. Undefined if it has ended. */
  basisOf(id: string, nowMs: number, withPromise = true): string | undefined {
    const { state, policy, at } = this.source;
    const job = state.jobs.get(id);
    if (!job) return undefined;
    const basis = at(nowMs, () => basisOf(job, policy, job.run && ranMs(job.run, nowMs)));
    if (withPromise && job.promise?.kind === 'firm') return firmBasis(basis);
    return job.run?.pending ? withGuessedWait(basis, job, job.run.pool) : basis;
  }

  /** Why the job's promise may not be kept, if there is cause to think so. */
  riskOf(id: string, nowMs: number): Risk | undefined {
    const job = this.source.state.jobs.get(id);
    return job?.promise && whyAtRisk(job, nowMs, () => this.of(id, nowMs), this.openEndOf(job));
  }

  /** As `riskOf`, for any deadline, promised or not. */
  deadlineRiskOf(id: string, nowMs: number): Risk | undefined {
    const job = this.source.state.jobs.get(id);
    if (!job || job.deadlineMs === Infinity) return undefined;
    const expected = () => this.of(id, nowMs);
    // A guess at a job's own length foresees no miss, unless the job would not even start in time.
    const isGuessed = !job.promise && job.limitMs === Infinity && job.chance === undefined;
    if (isGuessed && Math.max(nowMs, expected()?.startMs ?? Infinity) <= job.deadlineMs)
      return undefined;
    return whyAtRisk(job, nowMs, expected, this.openEndOf(job));
  }

  /** Whether any unfinished job has a deadline. */
  hasDeadlines(): boolean {
    for (const job of this.source.state.jobs.values()) if (job.deadlineMs < Infinity) return true;
    return false;
  }

  /** The unfinished jobs that have promises. */
  promised(): Job[] {
    return [...this.source.state.jobs.values()].filter((job) => job.promise);
  }

  private openEndOf(job: Entry): string | undefined {
    return this.source.state.dependencies.openEnds.why(job);
  }

  private foreseen(job: Entry): Foreseen | undefined {
    if (this.front === null) this.front = frontOf(this.source.state);
    if (!this.front?.jobs.has(job)) return undefined;
    if (this.lookahead === null) this.lookahead = this.lookAhead(this.front);
    const foreseen = this.lookahead?.of(job.id);
    return foreseen && this.inOriginal(foreseen);
  }

  private foreseenDrafts(specs: readonly JobSpec[]): Expectation | undefined {
    const { state } = this.source;
    if (state.jobs.size + specs.length > MOST_COPIED) return undefined;
    const lookahead = this.lookAhead(frontOf(state)!, specs);
    return together(
      specs.map(({ id }) => {
        const foreseen = lookahead?.of(id);
        return foreseen && this.priced(foreseen.run.job, this.inOriginal(foreseen));
      }),
    );
  }

  private estimatedDrafts(drafts: readonly Entry[]): Expectation | undefined {
    const { view, policy } = this.source;
    const estimate = estimateAhead(drafts, view, policy, this.predictMs);
    return together(drafts.map((job) => this.priced(job, estimate.add(job))));
  }

  private lookAhead({ jobs, starts }: Front, drafts: readonly JobSpec[] = []) {
    const { state, policy } = this.source;
    const unfinished = [...jobs].filter(({ phase }) => phase !== 'ended');
    const copy = policy.drawsRandomNumbers ? undefined : this.source.copy(unfinished);
    if (!copy) return undefined;
    const runs = unfinished.flatMap(({ id, run }) => (run ? copy.engine.job(id)!.run! : []));
    const lookahead = new Lookahead(copy, runs, this.predictMs, state.nowMs, starts);
    for (const spec of drafts) copy.engine.onArrival(spec, state.nowMs);
    if (drafts.length > 0) lookahead.decide();
    return lookahead;
  }

  /** A run of the copy, in the original's pool. If time has passed since the copy was made, it starts no sooner than now. */
  private inOriginal(foreseen: Foreseen): Foreseen {
    const { pools, nowMs } = this.source.state;
    const { pool, startMs, finishMs } = foreseen;
    const lateMs = Math.max(0, nowMs - startMs);
    const times = { startMs: startMs + lateMs, finishMs: finishMs + lateMs };
    return { ...foreseen, pool: pools[pool.index]!, ...times };
  }

  private priced(job: Job, expected: ExpectedRun | Foreseen | undefined): Expectation | undefined {
    if (!expected) return undefined;
    const price = 'run' in expected ? expected.run.price : undefined;
    const { jobs, nowMs } = this.source.state;
    const run = jobs.get(job.id)?.run;
    const soFarMs = run ? ranMs(run, nowMs) : 0;
    return expectationOf(job, expected, Math.max(soFarMs, this.predictMs(job, soFarMs)), price);
  }
}

/** An estimate of the jobs that would be served before these drafts. */
export function estimateAhead(
  drafts: readonly Job[],
  view: View,
  policy: Policy,
  predictMs: Predictor,
): Estimate {
  return new Estimate(view, predictMs, drafts)
    .addAsReserved()
    .addAssigned()
    .addQueued((queued) => orderOf(policy)(drafts[0]!, queued) < 0);
}
