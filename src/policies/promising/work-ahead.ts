import { Estimate } from '../../engine/forecast/estimate.ts';
import type { Job, View } from '../../engine/policy.ts';
import { movedTo, type ExpectedRun, type Predictor } from '../../engine/forecast/expected-run.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { UnreservedJobs } from './unreserved-jobs.ts';

/**
 * Once this much effort is spent at one instant, new jobs are appended to the cached estimates, which are not
 * rebuilt.
 */
const EFFORT_PER_INSTANT = 100_000;
/** An estimate of a long queue outlasts a few changes: one for so much of the effort that made it, for a minute at most. */
const LASTING = { fromEffort: 2000, effortPerChange: 150, ms: MINUTE_MS };
/** The estimates of held jobs are dropped after this many jobs have ended for each of them. */
const ENDS_PER_HELD_JOB = 1 / 16;

interface Kept {
  readonly estimate: Estimate;
  /** Jobs that have been admitted since it was last used. */
  readonly newcomers: Job[];
}

/** Estimates of the work ahead of a new job: reserved and assigned jobs, and then unreserved ones with deadlines. */
export class WorkAhead {
  /** The latest estimates, cached because a counter-offer takes many quotes, and a batch many admissions. */
  private readonly kept = new Map<string, Kept>();
  private nowMs = -Infinity;
  /** The effort spent at this instant on estimates that have been discarded. */
  private spent = 0;
  /** For how many more changes, and until when, the cached estimates may be used. */
  private lasting = { changes: 0, untilMs: -Infinity };
  private readonly held = new Map<Job, { expected: ExpectedRun; madeMs: number }>();
  private changes = 0;

  constructor(
    private readonly unreserved: UnreservedJobs,
    private readonly predictMs: Predictor,
  ) {}

  onChange(cause: 'end' | 'capacity'): void {
    if (cause === 'capacity' || --this.lasting.changes <= 0) this.discard();
    if (this.held.size === 0 || ++this.changes < this.held.size * ENDS_PER_HELD_JOB) return;
    this.held.clear();
    this.changes = 0;
  }

  /** Keeps a held job's estimate, so that a growing chain is not estimated from its start each time. */
  remember(job: Job, expected: ExpectedRun | undefined, { nowMs }: View): void {
    if (expected && job.after.length > 0) this.held.set(job, { expected, madeMs: nowMs });
  }

  /** Updates or discards the cached estimates after these jobs were admitted. */
  onAdmitted(jobs: readonly Job[], { nowMs }: View): void {
    const isBusy = nowMs === this.nowMs && this.effort >= EFFORT_PER_INSTANT;
    if ((this.lasting.changes -= jobs.length) <= 0 && !isBusy) return this.discard();
    for (const { newcomers } of this.kept.values()) for (const job of jobs) newcomers.push(job);
  }

  /**
   * An estimate of the work ahead, to which the caller adds `jobs`. Pass them as `drafts` too if they have not
   * arrived.
   */
  estimate(
    view: View,
    jobs: readonly Job[],
    drafts: readonly Job[],
    withUnreserved: boolean,
  ): Estimate {
    this.moveTo(view);
    const make = () => (withUnreserved ? this.estimateUnreserved(view) : this.estimatePlaced(view));
    const isAhead = (job: Job) => withUnreserved && this.unreserved.has(job);
    const estimate = this.keep(withUnreserved ? 'unreserved' : 'placed', make, isAhead);
    return this.branch(estimate, jobs, drafts);
  }

  /**
   * As `estimate`, for quoted jobs with no deadline. It includes the queue up to the first job that
   * `goesAfter` them.
   */
  estimateQueue(
    view: View,
    drafts: readonly Job[],
    goesAfter?: (queued: Job) => boolean,
  ): Estimate {
    this.moveTo(view);
    if (this.effort < EFFORT_PER_INSTANT)
      return this.estimate(view, drafts, drafts, false).addQueued(goesAfter);
    // Jobs of one user and priority have about the same place in the queue, so they share an estimate.
    const { user, priority } = drafts[0]!;
    const make = () => this.estimatePlaced(view).addQueued(goesAfter);
    const estimate = this.keep(`${priority} ${user}`, make, () => true);
    return this.branch(estimate, drafts, drafts);
  }

  private moveTo({ nowMs }: View): void {
    if (nowMs === this.nowMs) return;
    if (nowMs > this.lasting.untilMs || this.lasting.changes <= 0) this.discard();
    this.nowMs = nowMs;
    // What the cached estimates cost was spent at earlier instants.
    this.spent -= this.effort;
  }

  /** The cached estimate for `key`. `isAhead` says whether a new queued job with no reservation belongs in it. */
  private keep(key: string, make: () => Estimate, isAhead: (job: Job) => boolean): Estimate {
    let kept = this.kept.get(key);
    if (!kept) {
      kept = { estimate: make(), newcomers: [] };
      const { effort } = kept.estimate.totalEffort;
      const changes = effort < LASTING.fromEffort ? 0 : effort / LASTING.effortPerChange;
      if (this.kept.size === 0) this.lasting = { changes, untilMs: this.nowMs + LASTING.ms };
      this.kept.set(key, kept);
    }
    for (const job of kept.newcomers.splice(0))
      if (job.phase !== 'held' && (job.phase !== 'queued' || job.reservation || isAhead(job)))
        kept.estimate.append(job, job.run ? [job.run.pool] : job.pools);
    return kept.estimate;
  }

  private branch(estimate: Estimate, jobs: readonly Job[], drafts: readonly Job[]): Estimate {
    // Dependencies go into the cached estimate, where the next job that shares them will find them.
    if (this.effort >= EFFORT_PER_INSTANT) estimate.addAwaited(jobs[0]!.after);
    return estimate.branchFor(drafts);
  }

  private discard(): void {
    if (this.kept.size === 0) return;
    this.spent = this.effort;
    this.kept.clear();
  }

  private earlier(job: Job): ExpectedRun | undefined {
    const known = this.held.get(job);
    return known && movedTo(known.expected, known.expected.startMs + this.nowMs - known.madeMs);
  }

  private get effort(): number {
    let effort = this.spent;
    for (const { estimate } of this.kept.values()) effort += estimate.totalEffort.effort;
    return effort;
  }

  private estimatePlaced(view: View): Estimate {
    const estimate = new Estimate(view, this.predictMs);
    estimate.earlier = (job) => this.earlier(job);
    return estimate.addReservedEarly().addAssigned();
  }

  private estimateUnreserved(view: View): Estimate {
    const { unreserved } = this;
    return this.estimatePlaced(view).addInOrder(unreserved.ready.snapshotView(), (job) =>
      job.phase === 'queued' && !job.reservation && unreserved.has(job) ? job.pools : undefined,
    );
  }
}
