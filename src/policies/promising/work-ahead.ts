import { Forecast, type Predictor } from '../../engine/forecast/forecast.ts';
import type { Job, View } from '../../engine/policy.ts';
import { movedTo, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import type { UnreservedJobs } from './unreserved-jobs.ts';

/** Once so much has gone into the forecasts of one instant, they are added to and no longer made afresh. */
const EFFORT_PER_INSTANT = 100_000;
/** What was forecast for held jobs is forgotten once this share of as many jobs have ended. */
const ENDS_PER_HELD_JOB = 1 / 16;

interface Kept {
  readonly forecast: Forecast;
  /** Jobs that have been admitted since it was last used. */
  readonly newcomers: Job[];
}

/** Forecasts of the work that goes ahead of a new job: what is reserved or assigned, and then the hopeful. */
export class WorkAhead {
  /** A counter-offer takes many quotes at one instant, and a batch many admissions. */
  private readonly kept = new Map<string, Kept>();
  private nowMs = -Infinity;
  /** Of this instant's forecasts that are no longer kept. */
  private spent = 0;
  private readonly held = new Map<Job, { expected: ExpectedRun; madeMs: number }>();
  private changes = 0;

  constructor(
    private readonly unreserved: UnreservedJobs,
    private readonly predictMs: Predictor,
  ) {}

  /** A job has ended, or a pool has changed. */
  onChange(): void {
    this.discard();
    if (this.held.size === 0 || ++this.changes < this.held.size * ENDS_PER_HELD_JOB) return;
    this.held.clear();
    this.changes = 0;
  }

  /** A chain that grows then need not be forecast from its start each time. */
  remember(job: Job, expected: ExpectedRun | undefined, { nowMs }: View): void {
    if (expected && job.after.length > 0) this.held.set(job, { expected, madeMs: nowMs });
  }

  /** Nothing has changed but for what admission and a round do. */
  onAdmitted(jobs: readonly Job[], { nowMs }: View): void {
    if (nowMs !== this.nowMs || this.effort < EFFORT_PER_INSTANT) return this.discard();
    for (const { newcomers } of this.kept.values()) for (const job of jobs) newcomers.push(job);
  }

  /**
   * A forecast for the caller to add the jobs to.
   * @param drafts the same jobs, if they have not arrived.
   */
  forecast(
    view: View,
    jobs: readonly Job[],
    drafts: readonly Job[],
    withUnreserved: boolean,
  ): Forecast {
    this.moveTo(view);
    const make = () => (withUnreserved ? this.forecastUnreserved(view) : this.forecastPlaced(view));
    const isAhead = (job: Job) => withUnreserved && this.unreserved.has(job);
    const forecast = this.keep(withUnreserved ? 'unreserved' : 'placed', make, isAhead);
    return this.branch(forecast, jobs, drafts);
  }

  /** The same for the jobs of a quote that have no deadline. They go behind the queue, but for those that go after them. */
  forecastQueue(
    view: View,
    drafts: readonly Job[],
    goesAfter?: (queued: Job) => boolean,
  ): Forecast {
    this.moveTo(view);
    if (this.effort < EFFORT_PER_INSTANT)
      return this.forecast(view, drafts, drafts, false).addQueued(goesAfter);
    // Such jobs have about the same place in the queue.
    const { user, priority } = drafts[0]!;
    const make = () => this.forecastPlaced(view).addQueued(goesAfter);
    const forecast = this.keep(`${priority} ${user}`, make, () => true);
    return this.branch(forecast, drafts, drafts);
  }

  private moveTo({ nowMs }: View): void {
    if (nowMs === this.nowMs) return;
    this.kept.clear();
    [this.nowMs, this.spent] = [nowMs, 0];
  }

  /** @param isAhead whether a queued newcomer with no reservation belongs in it. */
  private keep(key: string, make: () => Forecast, isAhead: (job: Job) => boolean): Forecast {
    let kept = this.kept.get(key);
    if (!kept) this.kept.set(key, (kept = { forecast: make(), newcomers: [] }));
    for (const job of kept.newcomers.splice(0))
      if (job.phase !== 'held' && (job.phase !== 'queued' || job.reservation || isAhead(job)))
        kept.forecast.append(job, job.run ? [job.run.pool] : job.pools);
    return kept.forecast;
  }

  private branch(forecast: Forecast, jobs: readonly Job[], drafts: readonly Job[]): Forecast {
    // The next job of a chain or a fan-out then finds these in place.
    if (this.effort >= EFFORT_PER_INSTANT) forecast.addAwaited(jobs[0]!.after);
    return forecast.branchFor(drafts);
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
    for (const { forecast } of this.kept.values()) effort += forecast.totalEffort.effort;
    return effort;
  }

  private forecastPlaced(view: View): Forecast {
    const forecast = new Forecast(view, this.predictMs);
    forecast.earlier = (job) => this.earlier(job);
    return forecast.addReservedEarly().addAssigned();
  }

  private forecastUnreserved(view: View): Forecast {
    const { unreserved } = this;
    return this.forecastPlaced(view).addInOrder(unreserved.ready.snapshotView(), (job) =>
      job.phase === 'queued' && !job.reservation && unreserved.has(job) ? job.pools : undefined,
    );
  }
}
