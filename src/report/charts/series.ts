import * as Plot from '@observablehq/plot';
import {
  CHARACTER_WIDTH,
  chart,
  GRID,
  timeMargins,
  timeScale,
  type Chart,
  type Period,
  type Size,
} from './chart.ts';
import { formatCount, formatShare, shorten } from './format.ts';
import { COLOUR } from './theme.ts';

export interface TimeSeries {
  readonly period: Period;
  /** Each value covers this long, from the start of the period on. */
  readonly stepMs: number;
  readonly unit: 'share' | 'count';
  /** Usually one for each site. */
  readonly rows: readonly {
    readonly name: string;
    readonly values: readonly number[];
    /** For a row whose spans differ from the others'. */
    readonly stepMs?: number;
  }[];
  readonly colour?: string;
  /** For counts so unequal that one scale would flatten most strips. */
  readonly ownScales?: boolean;
  /** In pixels. By default, the more rows the less. */
  readonly strip?: number;
}

const HEADING = 30;
const MARGIN_LEFT = 42;

/** A named strip for each row. Strips need no legend, and cannot hide each other. */
export function seriesChart(series: TimeSeries, size: Size): Chart {
  const { period, unit, rows, colour = COLOUR.accent } = series;
  const { strip = Math.max(36, Math.round(120 / Math.sqrt(rows.length))) } = series;
  const margins = {
    ...timeMargins(period),
    marginLeft: MARGIN_LEFT,
    marginTop: rows[0]?.name ? -10 : -20,
  };
  const innerWidth = size.width - MARGIN_LEFT - margins.marginRight;
  const height = rows.length * (strip + HEADING);
  const peaks = rows.map(({ values }) => (unit === 'share' ? 1 : roundUp(Math.max(...values))));
  const tops = series.ownScales ? peaks : peaks.map(() => Math.max(...peaks));
  const yOf = (row: number, value: number) =>
    (row + 1) * (strip + HEADING) - strip * Math.min(1, value / tops[row]!);

  // Each strip is one outline, from zero back to zero, with a corner only where its height changes.
  const corners = rows.flatMap(({ values, stepMs = series.stepMs }, row) =>
    [0, ...values, 0]
      .map((value, index) => ({
        row,
        x: Math.min(period.toMs, period.fromMs + Math.max(0, index - 1) * stepMs),
        y: Math.round(4 * yOf(row, value)) / 4,
      }))
      .filter(({ y }, index, all) => y !== all[index - 1]?.y),
  );
  const levels = (top: number) =>
    strip > 100 && (unit === 'share' || top % 2 === 0) ? [0, top / 2, top] : [0, top];
  const ticks = tops.flatMap((top, row) =>
    levels(top).map((value) => ({ y: yOf(row, value), value })),
  );
  const format = unit === 'share' ? formatShare : formatCount;
  return chart({
    ...size,
    ...margins,
    height: height + margins.marginTop + margins.marginBottom,
    x: timeScale(period, innerWidth),
    y: { domain: [height, 0], axis: null },
    marks: [
      Plot.ruleY(ticks, { ...GRID, y: 'y' }),
      Plot.text(ticks, {
        y: 'y',
        text: ({ value }: { value: number }) => format(value),
        frameAnchor: 'left',
        textAnchor: 'end',
        dx: -6,
      }),
      Plot.line(corners, { x: 'x', y: 'y', z: 'row', curve: 'step-after', fill: colour }),
      Plot.text(
        rows.map(({ name }) => shorten(name, Math.floor(innerWidth / CHARACTER_WIDTH))),
        { y: (_, row) => yOf(row, Infinity) - 10, frameAnchor: 'left', fill: COLOUR.ink },
      ),
    ],
  });
}

/** Up to a round, whole number. */
function roundUp(value: number): number {
  if (value <= 1) return 1;
  const power = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(power * [1, 1.5, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= value)!);
}
