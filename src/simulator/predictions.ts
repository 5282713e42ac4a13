import { mean } from 'simple-statistics';
import type { Engine } from '../engine/engine.ts';
import type { Job, Run } from '../engine/policy.ts';
import type { Errors, PredictionMetrics } from '../model/results.ts';
import { SECOND_MS } from '../model/units.ts';

/** The effort that may go into forecasts, as `QueueForecast` counts it: at first, and for each job that arrives. */
const EFFORT = { atFirst: 40_000, perJob: 1 };

/**
 * Compares what was predicted at each job's submission with what happened. Forecasting a start takes time that
 * grows with the queue's length, so starts are sampled, and each is weighted by the number skipped before it.
 */
export class PredictionScore {
  private readonly runErrorsMs: number[] = [];
  private readonly limitErrorsMs: number[] = [];
  private readonly startErrorsMs: number[] = [];
  private readonly forecasts = new Map<Job, { startMs: number; weight: number }>();
  private arrivals: { job: Job; runtimeMs: number }[] = [];
  private waited = 0;
  private skipped = 0;
  private measured = 0;
  private effortLeft = EFFORT.atFirst;

  constructor(
    private readonly engine: Engine,
    private readonly predictMs: (job: Job) => number,
  ) {}

  onArrival(job: Job, runtimeMs: number): void {
    this.arrivals.push({ job, runtimeMs });
  }

  /** Call once everything at this instant has been decided. */
  afterRound(nowMs: number): void {
    if (this.arrivals.length === 0) return;
    const waiting: Job[] = [];
    for (const { job, runtimeMs } of this.arrivals) {
      if (job.phase === 'ended') continue;
      this.runErrorsMs.push(Math.abs(this.predictMs(job) - runtimeMs));
      this.limitErrorsMs.push(Math.abs(job.limitMs - runtimeMs));
      if (!job.run || job.run.pending) waiting.push(job);
    }
    this.effortLeft += EFFORT.perJob * this.arrivals.length;
    this.arrivals = [];
    this.waited += waiting.length;
    this.skipped += waiting.length;
    if (waiting.length === 0 || this.effortLeft <= 0) return;

    const queueForecast = this.engine.queueForecast();
    const weight = Math.round(this.skipped / waiting.length);
    this.skipped = 0;
    for (const job of waiting) {
      const expected = queueForecast.of(job.id, nowMs);
      if (expected) this.forecasts.set(job, { startMs: expected.startMs, weight });
    }
    this.effortLeft -= queueForecast.effort + this.engine.size;
  }

  onStart({ job, startMs }: Run): void {
    const forecast = this.forecasts.get(job);
    if (!forecast) return;
    this.forecasts.delete(job);
    this.measured++;
    for (let copy = 0; copy < forecast.weight; copy++)
      this.startErrorsMs.push(Math.abs(forecast.startMs - startMs));
  }

  metrics(): PredictionMetrics {
    return {
      runTime: {
        measured: this.runErrorsMs.length,
        error: errorsOf(this.runErrorsMs),
        limitError: errorsOf(this.limitErrorsMs),
      },
      start: { waited: this.waited, measured: this.measured, error: errorsOf(this.startErrorsMs) },
    };
  }
}

function errorsOf(errorsMs: number[]): Errors | null {
  if (errorsMs.length === 0) return null;
  const medianMs = Float64Array.from(errorsMs).sort()[Math.ceil(errorsMs.length / 2) - 1]!;
  return { mean: mean(errorsMs) / SECOND_MS, median: medianMs / SECOND_MS };
}
