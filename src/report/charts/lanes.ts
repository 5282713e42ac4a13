import * as Plot from '@observablehq/plot';
import type { Named } from '../../model/digest.ts';
import {
  chart,
  GRID,
  labelMark,
  rowLabels,
  timeMargins,
  timeScale,
  type Chart,
  type Period,
  type Size,
} from './chart.ts';
import { formatShare } from './format.ts';
import { COLOUR } from './theme.ts';

interface Lanes {
  readonly period: Period;
  readonly stepMs: number;
  /** A share from 0 to 1 for each span. */
  readonly lanes: readonly Named<readonly number[]>[];
}

const LANE = 26;
/** Each shade reaches up to a share. They are close at the low end, where most of a lane's time is spent. */
const SHADES = [0.05, 0.2, 0.4, 0.6, 0.8, 1].map((upTo, index) => ({
  upTo,
  colour: `color-mix(in srgb, ${COLOUR.accent} ${15 + 17 * index}%, ${COLOUR.paper})`,
}));

/** A Gantt chart of too many jobs to draw. Each shade is one broken line, so the drawing stays small. */
export function lanesChart({ period, stepMs, lanes }: Lanes, size: Size): Chart {
  const { labels, marginLeft } = rowLabels(
    lanes.map(({ name }) => name),
    size,
  );
  const margins = { ...timeMargins(period), marginLeft, marginTop: 4 };
  const atMs = (span: number) => Math.min(period.toMs, period.fromMs + span * stepMs);
  const strokes = SHADES.map((): [number, number][] => []);
  for (const [lane, { value }] of lanes.entries()) {
    const shades = value.map((share) =>
      share > 0 ? SHADES.findIndex(({ upTo }) => Math.min(1, share) <= upTo) : -1,
    );
    let first = 0;
    for (const [span, shade] of shades.entries()) {
      if (shade === shades[span + 1]) continue;
      strokes[shade]?.push([atMs(first), lane], [atMs(span + 1), lane], [NaN, NaN]);
      first = span + 1;
    }
  }
  return chart(
    {
      ...size,
      ...margins,
      height: lanes.length * LANE + margins.marginTop + margins.marginBottom,
      x: timeScale(period, size.width - marginLeft - margins.marginRight),
      y: { domain: [lanes.length - 0.5, -0.5], axis: null },
      marks: [
        Plot.ruleY(
          lanes.map((_, lane) => lane),
          GRID,
        ),
        labelMark(labels),
        strokes.map((points, shade) =>
          Plot.line(points, {
            stroke: SHADES[shade]!.colour,
            strokeWidth: LANE - 4,
            strokeLinecap: 'butt',
            shapeRendering: 'crispEdges',
          }),
        ),
      ],
    },
    SHADES.map(({ upTo, colour }, shade) => ({
      glyph: '■',
      colour,
      label: `${shade === 0 ? 'up ' : ''}to ${formatShare(upTo)}`,
    })),
  );
}
