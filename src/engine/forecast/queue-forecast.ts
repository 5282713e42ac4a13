import { formatDuration, wholeMs } from '../../model/units.ts';
import type { Entry } from '../state/entry.ts';
import { Forecast, type Predictor } from './forecast.ts';
import type { Job, Quote, View } from '../policy.ts';
import { costOf } from '../state/pool.ts';
import { movedTo, type ExpectedRun } from './expected-run.ts';
import type { JobTable } from '../state/job-table.ts';

/** Where and when a job should run, and what that should cost. For several jobs, the whole of them. */
export type Expectation = NonNullable<Quote['forecast']>;

/** Combines forecasts into the first start, last finish and total cost. Undefined if any part is unknown. */
export function together(parts: readonly (Expectation | undefined)[]): Expectation | undefined {
  if (parts.length === 0) return undefined;
  return parts.reduce(
    (whole, part) =>
      whole &&
      part && {
        pool: part.startMs < whole.startMs ? part.pool : whole.pool,
        startMs: Math.min(whole.startMs, part.startMs),
        finishMs: Math.max(whole.finishMs, part.finishMs),
        cost: whole.cost + part.cost,
      },
  );
}

/** The forecast for jobs that have not arrived. They go ahead of the first queued job for which `pass` is true. */
export function expectDrafts(
  drafts: readonly Job[],
  view: View,
  predictMs: Predictor,
  pass?: (job: Job) => boolean,
): Expectation | undefined {
  const forecast = new Forecast(view, predictMs, drafts)
    .addAsReserved()
    .addAssigned()
    .addQueued(pass);
  return together(drafts.map((job) => priced(job, forecast.add(job), predictMs)));
}

/**
 * Forecasts for the jobs in the engine. The queue is forecast once, when a waiting job is first asked about.
 * Jobs that arrive after that are put at its end.
 */
export class QueueForecast {
  private forecast: Forecast | undefined;
  private includesHeld = false;

  /** @param asOf calls `read` with the view's clock set to `nowMs`. */
  constructor(
    private readonly view: View,
    private readonly jobs: JobTable,
    private readonly predictMs: Predictor,
    private readonly asOf: <T>(nowMs: number, read: () => T) => T,
  ) {}

  /** The job's forecast. Undefined if it has ended, or if its pools are all down. */
  of(id: string, nowMs: number): Expectation | undefined {
    const job = this.jobs.get(id);
    return job && this.asOf(nowMs, () => priced(job, this.expectedRunOf(job), this.predictMs));
  }

  /** Why the job's promise may not be kept, if there is cause to think so. */
  riskOf(id: string, nowMs: number): string | undefined {
    const job = this.jobs.get(id);
    if (!job?.promise) return undefined;
    const { run, reservation, deadlineMs } = job;
    if (nowMs > deadlineMs) return 'its deadline has passed';
    if (reservation?.pool.availability === 'paused') {
      const { pool, endMs } = reservation;
      // All of the pool's reservations may have to move by as long as it has been paused.
      if (endMs + nowMs - pool.pausedMs <= deadlineMs) return undefined;
      return `its reservation is in ${pool.label}, which has taken no work for ${formatDuration(nowMs - pool.pausedMs)}`;
    }
    if (certainEndMs(job, nowMs) <= deadlineMs) return undefined;
    if (job.promise.kind === 'firm' && !run && !reservation)
      return 'it lost its reservation to a fault or a drain';
    const expected = this.of(job.id, nowMs);
    if (!expected) return 'every pool that it can use is faulty, down or drained';
    const lateMs = expected.finishMs - deadlineMs;
    if (lateMs <= 0) return undefined;
    const where = run?.pending ? `is still pending in ${run.pool.label}, and ` : '';
    return `it ${where}is expected to finish ${formatDuration(lateMs)} late`;
  }

  /** The unfinished jobs that have promises. */
  promised(): Job[] {
    return [...this.jobs.values()].filter((job) => job.promise);
  }

  private expectedRunOf(job: Job): ExpectedRun | undefined {
    const { view, predictMs } = this;
    if (job.run) return new Forecast(view, predictMs).add(job);
    this.forecast ??= new Forecast(view, predictMs).addAsReserved().addAssigned().addQueued();
    // Held jobs are slow to place, so they are added only once one of them is asked about.
    if (job.phase === 'held' && !this.includesHeld) {
      for (const other of this.jobs.values())
        if (other.phase === 'held' && !other.reservation) this.forecast.addHeld(other);
      this.includesHeld = true;
    }
    if (job.array && !this.forecast.has(job)) addNewTasks(this.forecast, view, job.array.id);
    const expected = this.forecast.add(job);
    if (!expected) return undefined;
    // The engine starts a job when its reservation is due, whatever else waits.
    const reservedMs = job.reservation?.startMs ?? Infinity;
    const latestMs = reservedMs >= view.nowMs ? reservedMs : Infinity;
    return movedTo(expected, Math.max(view.nowMs, Math.min(expected.startMs, latestMs)));
  }
}

/** Adds all of an array's waiting tasks. Callers ask about only a sample of them, but the rest take capacity too. */
function addNewTasks(forecast: Forecast, view: View, arrayId: string): void {
  const tasks = [...view.jobsNamed(arrayId)].filter((task) => !task.run && !forecast.has(task));
  const isHeld = ({ phase }: Job) => phase === 'held';
  forecast.addInOrder(
    tasks.filter((task) => !isHeld(task)),
    (task) => task.pools,
  );
  for (const task of tasks.filter(isHeld)) forecast.addHeld(task);
}

/** When the job is certain to have ended. An overdue reservation, as after a restart, guarantees nothing. */
function certainEndMs({ run, reservation }: Entry, nowMs: number): number {
  if (run) return run.firmEndMs;
  return reservation && reservation.startMs >= nowMs ? reservation.endMs : Infinity;
}

function priced(
  job: Job,
  expected: ExpectedRun | undefined,
  predictMs: Predictor,
): Expectation | undefined {
  if (!expected) return undefined;
  const { pool, startMs, finishMs } = expected;
  const cost = costOf(job.run?.price ?? pool.price, job.cpus, wholeMs(predictMs(job) / pool.speed));
  return { pool, startMs, finishMs, cost: Math.min(cost, job.budget) };
}
