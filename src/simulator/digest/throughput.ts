import { fitLine } from '../../methods/regression.ts';
import type { Throughput } from '../../model/digest.ts';
import type { Point } from '../../model/results.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { Level, sample, Spans } from './spans.ts';
import type { RanJob } from './usage.ts';

const WINDOWS = [
  ['second', SECOND_MS],
  ['minute', MINUTE_MS],
  ['hour', HOUR_MS],
  ['day', DAY_MS],
  ['week', 7 * DAY_MS],
] as const;

const MOST_WINDOWS = 1500;
/** A line needs this many windows in which a job completed. */
const LEAST_WINDOWS = 10;
const MOST_POINTS = 200;

/** Utilisation and completed jobs, in the shortest unit of time that does not give too many windows. */
export class ThroughputMeter {
  private readonly busy: Level;
  private readonly completed: number[];

  private constructor(
    private readonly window: string,
    private readonly spans: Spans,
  ) {
    this.busy = new Level(spans);
    this.completed = spans.zeros();
  }

  static over(fromMs: number, toMs: number): ThroughputMeter | undefined {
    const window = WINDOWS.find(([, ms]) => toMs - fromMs <= MOST_WINDOWS * ms);
    return window && new ThroughputMeter(window[0], new Spans(fromMs, toMs, window[1]));
  }

  add({ state, startMs, finishMs, cpus }: RanJob): void {
    this.busy.add(startMs, finishMs, cpus);
    // A job that ends as a window does belongs to that window.
    if (state === 'completed') this.completed[this.spans.indexOf(finishMs - 1)]!++;
  }

  /**
   * Fits utilisation to completed jobs. Idle windows and an incomplete last one are left out, as they would
   * bias the fit.
   */
  throughput(cpus: number): Throughput | undefined {
    const { fromMs, toMs, stepMs } = this.spans;
    const points = this.busy
      .means()
      .slice(0, Math.floor((toMs - fromMs) / stepMs))
      .map((busy, index): Point => [this.completed[index]!, busy / cpus])
      .filter(([, utilisation]) => utilisation > 0);
    const enough = points.filter(([jobs]) => jobs > 0).length >= LEAST_WINDOWS;
    const line = enough ? fitLine(points) : undefined;
    const { window } = this;
    return line && { window, windows: points.length, points: sample(points, MOST_POINTS), line };
  }
}
