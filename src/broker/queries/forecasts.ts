import type { Engine } from '../../engine/engine.ts';
import type { Expectation } from '../../engine/forecast/expectation.ts';
import type { QueueForecast } from '../../engine/forecast/queue-forecast.ts';
import type { Risk } from '../../engine/forecast/risk.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { BrokerOptions } from '../broker-options.ts';
import { WorstRisks, type WorstRisk } from './worst-risks.ts';

/** How long a forecast is reused if no job changes. It ages, as jobs outlive their predictions. */
const KEEP_MS = 5 * SECOND_MS;
/** A forecast of more jobs than this is reused in spite of changes, so that forecasting never fills the time. */
const DEEP_QUEUE = 1000;
const KEEP_MS_PER_JOB = 0.05;
const REVIEW_AFTER_MS = SECOND_MS;
/** How many promises a review checks before it lets other work run. */
const PROMISES_A_SLICE = 2000;
const BETWEEN_SLICES_MS = 20;

/** Forecasts on demand, and looks over the promises for as long as any job is unfinished. */
export class Forecasts {
  private cached:
    { engine: Engine; forecast: QueueForecast; madeMs: number; size: number } | undefined;
  private changed = false;
  private warned: ReadonlyMap<string, Risk> = new Map();
  private reviewing: Generator<undefined, void> | undefined;
  private cancelReview: (() => void) | undefined;

  /** @param engine is asked each time, because a fault replaces the engine. */
  constructor(
    private readonly engine: () => Engine,
    private readonly options: Pick<BrokerOptions, 'clock' | 'log' | 'onFault'>,
    private readonly onNewRisk?: (risk: WorstRisk) => void,
  ) {}

  onChange(): void {
    this.changed = true;
    this.reviewSoon();
  }

  /** The jobs whose promises were at risk at the last review. The next begins a second after it. */
  get atRisk(): string[] {
    return [...this.warned.keys()];
  }

  close(): void {
    this.cancelReview?.();
  }

  /** The present forecast. Take it once for each answer, so that all the jobs in it agree. */
  now(): PresentForecasts {
    const nowMs = this.options.clock.now();
    const forecast = this.forecast(nowMs);
    return {
      expected: (id) => forecast.of(id, nowMs),
      basis: (id) => forecast.basisOf(id, nowMs),
      risk: (id) => forecast.riskOf(id, nowMs),
      deadlineRisk: (id) => forecast.deadlineRiskOf(id, nowMs),
      hasDeadlines: () => forecast.hasDeadlines(),
    };
  }

  /** The risks that were last found, and no forecasts. It costs nothing, however deep the queue. */
  lastReview(): JobForecasts {
    return { expected: () => undefined, basis: () => undefined, risk: (id) => this.warned.get(id) };
  }

  private forecast(nowMs: number): QueueForecast {
    const engine = this.engine();
    const { cached } = this;
    if (cached?.engine === engine) {
      const deepMs = cached.size > DEEP_QUEUE ? cached.size * KEEP_MS_PER_JOB : 0;
      if (Math.abs(nowMs - cached.madeMs) < Math.max(deepMs, this.changed ? 0 : KEEP_MS))
        return cached.forecast;
    }
    this.changed = false;
    this.cached = { engine, forecast: engine.queueForecast(), madeMs: nowMs, size: engine.size };
    return this.cached.forecast;
  }

  private reviewSoon(delayMs = REVIEW_AFTER_MS): void {
    this.cancelReview ??= this.options.clock.after(delayMs, () => {
      this.cancelReview = undefined;
      try {
        this.reviewing ??= this.review();
        if (!this.reviewing.next().done) return this.reviewSoon(BETWEEN_SLICES_MS);
        this.reviewing = undefined;
        if (this.engine().size > 0) this.reviewSoon();
      } catch (error) {
        this.reviewing = undefined;
        this.options.onFault(error);
      }
    });
  }

  private *review(): Generator<undefined, void> {
    const risks = new Map<string, Risk>();
    const promised = this.forecast(this.options.clock.now()).promised();
    for (let from = 0; from < promised.length; from += PROMISES_A_SLICE) {
      if (from > 0) yield;
      const view = this.now();
      for (const { id } of promised.slice(from, from + PROMISES_A_SLICE)) {
        const risk = view.risk(id);
        if (risk) risks.set(id, risk);
      }
    }
    this.warnOf(risks);
  }

  /** One line for an array, however many of its tasks are affected. */
  private warnOf(risks: ReadonlyMap<string, Risk>): void {
    const worst = new WorstRisks();
    for (const [id, risk] of risks) worst.add(id, risk);
    const fresh = [...risks.keys()].filter((id) => !this.warned.has(id));
    this.warned = risks;
    for (const risk of new Set(fresh.map((id) => worst.of(id)!))) {
      const { id, reason, overdue, jobs } = risk;
      this.onNewRisk?.(risk);
      const rest = jobs > 1 ? ` (and ${plural(jobs - 1, 'other task')})` : '';
      const message = `the promise to job ${id}${rest} is ${overdue ? 'broken' : 'at risk'}: ${reason}`;
      this.options.log.warn({ job: id, atRisk: true }, message);
    }
  }
}

/** What can be told of unfinished jobs beyond their records. */
export interface JobForecasts {
  expected(id: string): Expectation | undefined;
  /** What the expected run time rests on. */
  basis(id: string): string | undefined;
  /** Why the job's promise may not be kept. */
  risk(id: string): Risk | undefined;
}

interface PresentForecasts extends JobForecasts {
  /** Why the job may miss its deadline, promised or not. */
  deadlineRisk(id: string): Risk | undefined;
  hasDeadlines(): boolean;
}
