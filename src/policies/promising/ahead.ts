import { Forecast, type Predictor } from '../../engine/forecast.ts';
import type { Job, View } from '../../engine/policy.ts';

/** Forecasts of the work that goes ahead of a new job: what is reserved or assigned, and then the hopeful. */
export class WorkAhead {
  /** A counter-offer takes many quotes at one instant, and the same work is ahead of them all. */
  private readonly kept = new Map<boolean, { nowMs: number; forecast: Forecast }>();

  constructor(
    private readonly hopeful: ReadonlySet<Job>,
    private readonly predictMs: Predictor,
  ) {}

  onChange(): void {
    if (this.kept.size > 0) this.kept.clear();
  }

  /** @param drafts the jobs of a quote; none within a round, where everything is changing. */
  forecast(view: View, drafts: readonly Job[], withHopeful: boolean): Forecast {
    if (drafts.length === 0) return this.draw(view, withHopeful);
    let kept = this.kept.get(withHopeful);
    if (kept?.nowMs !== view.nowMs) {
      kept = { nowMs: view.nowMs, forecast: this.draw(view, withHopeful) };
      this.kept.set(withHopeful, kept);
    }
    return kept.forecast.copyFor(drafts);
  }

  private draw(view: View, withHopeful: boolean): Forecast {
    const forecast = new Forecast(view, this.predictMs).addReservedEarly().addAssigned();
    if (!withHopeful) return forecast;
    return forecast.addInOrder([...this.hopeful], (job) =>
      job.phase === 'queued' && !job.reservation ? job.pools : undefined,
    );
  }
}
