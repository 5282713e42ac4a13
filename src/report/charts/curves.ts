import * as Plot from '@observablehq/plot';
import type { Throughput } from '../../model/digest.ts';
import type { Convergence } from '../../model/results.ts';
import { chart, GRID, type Chart, type Size } from './chart.ts';
import { formatCount, formatShare } from './format.ts';
import { COLOUR } from './theme.ts';

const STROKES = [
  { glyph: '——', colour: COLOUR.accent, dashes: undefined },
  { glyph: '– –', colour: COLOUR.second, dashes: '7 4' },
  { glyph: '····', colour: COLOUR.good, dashes: '0.5 4' },
];

export function convergenceChart({ curves }: Convergence, size: Size): Chart {
  const least = Math.min(...curves.map(({ points }) => points.at(-1)![1]));
  const strokeOf = (curve: number) => STROKES[curve % STROKES.length]!;
  const lines = curves.map(({ points }, curve) =>
    Plot.line(points, {
      curve: 'step-after',
      stroke: strokeOf(curve).colour,
      strokeDasharray: strokeOf(curve).dashes,
      strokeWidth: 2,
    }),
  );
  return chart(
    sharesAgainstCounts(size, 'Rounds of the search', [Math.min(least, 0.99), 1], lines),
    curves.map(({ name }, curve) => ({ ...strokeOf(curve), label: name })),
  );
}

export function throughputChart({ window, points, line }: Throughput, size: Size): Chart {
  const completed = points.map(([jobs]) => jobs);
  const ends = [Math.min(...completed), Math.max(...completed)];
  const marks = [
    Plot.dot(points, { r: 2.5, fill: COLOUR.accent, fillOpacity: 0.55 }),
    Plot.line(
      ends.map((jobs) => [jobs, line.intercept + line.slope * jobs]),
      { stroke: COLOUR.ink, strokeWidth: 2, clip: true },
    ),
  ];
  return chart(sharesAgainstCounts(size, `Jobs completed in the ${window}`, [0, 1], marks), [
    { glyph: '●', colour: COLOUR.accent, label: `one ${window}` },
    { glyph: '—', colour: COLOUR.ink, label: 'least-squares line' },
  ]);
}

function sharesAgainstCounts(
  size: Size,
  label: string,
  domain: [number, number],
  marks: Plot.Markish[],
): Plot.PlotOptions {
  const whole = (count: number) => (Number.isInteger(count) ? formatCount(count) : '');
  return {
    ...size,
    height: 240,
    marginTop: 10,
    marginLeft: 46,
    marginRight: 18,
    marginBottom: 42,
    x: {
      label,
      labelAnchor: 'center',
      labelArrow: false,
      zero: true,
      ticks: 5,
      tickSize: 4,
      tickFormat: whole,
    },
    y: {
      label: null,
      domain,
      nice: 4,
      ticks: 4,
      tickSize: 0,
      tickPadding: 6,
      tickFormat: formatShare,
    },
    marks: [Plot.gridY({ ...GRID, ticks: 4 }), ...marks],
  };
}
