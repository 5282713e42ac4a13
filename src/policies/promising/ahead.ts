import { Forecast, type Predictor } from '../../engine/forecast.ts';
import type { Job, View } from '../../engine/policy.ts';
import type { Hopeful } from './hopeful.ts';

/** Forecasts of the work that goes ahead of a new job: what is reserved or assigned, and then the hopeful. */
export class WorkAhead {
  /** A counter-offer takes many quotes at one instant, and the same work is ahead of them all. */
  private readonly kept = new Map<boolean, { nowMs: number; forecast: Forecast }>();

  constructor(
    private readonly hopeful: Hopeful,
    private readonly predictMs: Predictor,
  ) {}

  onChange(): void {
    if (this.kept.size > 0) this.kept.clear();
  }

  /** @param drafts the jobs of a quote; none within a round, where everything is changing. */
  forecast(view: View, drafts: readonly Job[], withHopeful: boolean): Forecast {
    if (drafts.length > 0) return this.keptFor(view, withHopeful).copyFor(drafts);
    return withHopeful ? this.addHopeful(this.drawBound(view)) : this.drawBound(view);
  }

  private keptFor(view: View, withHopeful: boolean): Forecast {
    const kept = this.kept.get(withHopeful);
    if (kept?.nowMs === view.nowMs) return kept.forecast;
    const forecast = withHopeful
      ? this.addHopeful(this.keptFor(view, false).copyFor([]))
      : this.drawBound(view);
    this.kept.set(withHopeful, { nowMs: view.nowMs, forecast });
    return forecast;
  }

  private drawBound(view: View): Forecast {
    return new Forecast(view, this.predictMs).addReservedEarly().addAssigned();
  }

  private addHopeful(forecast: Forecast): Forecast {
    return forecast.addInOrder(this.hopeful.ready.line(), (job) =>
      job.phase === 'queued' && !job.reservation ? job.pools : undefined,
    );
  }
}
