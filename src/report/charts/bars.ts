import * as Plot from '@observablehq/plot';
import { CHARACTER_WIDTH, chart, labelMark, rowLabels, type Chart, type Size } from './chart.ts';
import { COLOUR } from './theme.ts';

export interface Bar {
  readonly name: string;
  readonly value: number;
  /** The value in its unit, which is written after the bar. */
  readonly text: string;
  /** Half the width of a confidence interval. */
  readonly margin?: number | null;
  /** Drawn in grey and in a lighter type, beside the bars that matter. */
  readonly subdued?: boolean;
}

const ROW = 26;

/**
 * Compares policies, or sites, by one measure. Each bar states its value, so there is no axis.
 * @param whole what a full bar stands for, such as 1 for shares.
 */
export function barChart(bars: readonly Bar[], size: Size, whole?: number): Chart {
  const { labels, marginLeft } = rowLabels(
    bars.map(({ name }) => name),
    size,
  );
  const rows = bars.map((bar, y) => ({ ...bar, y, end: bar.value + (bar.margin ?? 0) }));
  type Row = (typeof rows)[number];
  const most = whole ?? (Math.max(...rows.map(({ end }) => end)) || 1);
  const box = { y: 'y', x1: 0, insetTop: 5, insetBottom: 5 };
  return chart({
    ...size,
    height: bars.length * ROW,
    marginTop: 0,
    marginBottom: 0,
    marginLeft,
    marginRight: 8 + CHARACTER_WIDTH * Math.max(...bars.map(({ text }) => text.length)),
    x: { domain: [0, most], axis: null },
    y: { type: 'band', domain: rows.map(({ y }) => y), padding: 0, axis: null },
    marks: [
      labelMark(labels),
      whole === undefined
        ? null
        : Plot.barX(rows, { ...box, x2: whole, fill: COLOUR.rule, fillOpacity: 0.6 }),
      Plot.barX(rows, {
        ...box,
        x2: 'value',
        fill: (row: Row) => (row.subdued ? COLOUR.neutral : COLOUR.accent),
        title: (row: Row) => `${row.name}: ${row.text}`,
      }),
      Plot.link(
        rows.filter(({ margin }) => margin),
        {
          y: 'y',
          x1: (row: Row) => Math.max(0, row.value - row.margin!),
          x2: 'end',
          stroke: COLOUR.ink,
          marker: 'tick',
        },
      ),
      Plot.ruleX([0], { stroke: COLOUR.neutral }),
      Plot.text(rows, {
        y: 'y',
        x: whole ?? 'end',
        text: 'text',
        textAnchor: 'start',
        dx: 6,
        fill: (row: Row) => (row.subdued ? COLOUR.muted : COLOUR.ink),
      }),
    ],
  });
}
