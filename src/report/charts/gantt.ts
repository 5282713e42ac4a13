import * as Plot from '@observablehq/plot';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';
import {
  CHARACTER_WIDTH,
  chart,
  GRID,
  labelMark,
  rowLabels,
  timeMargins,
  timeScale,
  type Chart,
  type LegendEntry,
  type Period,
  type Size,
} from './chart.ts';
import { shorten } from './format.ts';
import { COLOUR } from './theme.ts';

export interface GanttBar {
  /** An index into `Gantt.lanes`. Bars of one lane that overlap are given rows of their own. */
  readonly lane: number;
  readonly startMs: number;
  readonly endMs: number;
  readonly kind: keyof typeof KINDS;
  /** Written in the bar, where there is room. */
  readonly label?: string;
  /** Shown under the pointer. */
  readonly title?: string;
  readonly href?: string;
  readonly submitMs?: number;
  readonly deadlineMs?: number;
}

export interface Gantt {
  readonly period: Period;
  /** Pools, or single jobs. */
  readonly lanes: readonly string[];
  readonly bars: readonly GanttBar[];
  readonly nowMs?: number;
}

const KINDS = {
  ran: { glyph: '■', colour: COLOUR.accent, label: 'ran' },
  completed: { glyph: '■', colour: COLOUR.muted, label: 'completed' },
  running: { glyph: '■', colour: COLOUR.accent, label: 'running' },
  planned: { glyph: '□', colour: COLOUR.accent, label: 'planned' },
  late: { glyph: '▲', colour: COLOUR.second, label: 'late' },
  failed: { glyph: '✕', colour: COLOUR.bad, label: 'did not complete' },
} as const satisfies Record<string, LegendEntry>;

const WAIT = { glyph: '—', colour: COLOUR.neutral, label: 'waiting' };
const DEADLINE = { glyph: '◆', colour: COLOUR.ink, label: 'deadline' };

const ROW = { most: 22, least: 2, forText: 14 };
const ROWS_HEIGHT = 520;
const LANE = { least: 20, gap: 4 };

export function ganttChart({ period, lanes, bars, nowMs }: Gantt, size: Size): Chart {
  const { fromMs, toMs } = period;
  const { labels, marginLeft } = rowLabels(lanes, size);
  const margins = { ...timeMargins(period), marginLeft, marginTop: nowMs === undefined ? 4 : 20 };
  const innerWidth = size.width - marginLeft - margins.marginRight;
  const msPerPixel = Math.max(1, toMs - fromMs) / innerWidth;
  const within = (ms: number | undefined) => ms !== undefined && ms >= fromMs && ms <= toMs;
  const { placed, tops, rowHeight } = layOut(
    bars.filter(({ startMs, endMs }) => startMs <= toMs && endMs >= fromMs),
    lanes.length,
    (bar) => Math.max(bar.endMs, within(bar.deadlineMs) ? bar.deadlineMs! : -Infinity),
  );
  const height = tops.at(-1)!;

  const left = (bar: Placed) => Math.max(fromMs, bar.startMs);
  const right = (bar: Placed) => Math.max(Math.min(toMs, bar.endMs), left(bar) + msPerPixel);
  const room = (bar: Placed) => ((right(bar) - left(bar)) / msPerPixel - 16) / CHARACTER_WIDTH;
  const colour = (bar: Placed) => KINDS[bar.kind].colour;
  const hollow = (bar: Placed) => bar.kind === 'planned';
  const waited = placed.filter((bar) => (bar.submitMs ?? Infinity) < bar.startMs);
  const due = placed.filter((bar) => within(bar.deadlineMs));
  const flagged = placed.filter(({ kind }) => kind === 'late' || kind === 'failed');
  const named = placed.filter((bar) => bar.label && rowHeight >= ROW.forText && room(bar) >= 3);
  const halfBar = Math.max(1, rowHeight * 0.38);
  const box = {
    x1: left,
    x2: right,
    y1: (bar: Placed) => bar.y - halfBar,
    y2: (bar: Placed) => bar.y + halfBar,
    title: 'title',
    href: 'href',
  };
  const now = within(nowMs) ? [nowMs] : [];
  const x = timeScale(period, innerWidth);

  const marks = [
    Plot.gridX({ ...GRID, ticks: x.ticks }),
    Plot.ruleY(tops, GRID),
    Plot.ruleX(now, { stroke: COLOUR.ink, strokeWidth: 1.5 }),
    labelMark(labels, (lane) => (tops[lane]! + tops[lane + 1]!) / 2),
    Plot.ruleY(waited, {
      y: 'y',
      x1: (bar: Placed) => Math.max(fromMs, bar.submitMs!),
      x2: left,
      stroke: WAIT.colour,
      strokeWidth: 1.5,
    }),
    Plot.ruleY(due, { y: 'y', x1: right, x2: 'deadlineMs', strokeDasharray: '1 3' }),
    Plot.rect(
      placed.filter((bar) => !hollow(bar)),
      { ...box, fill: colour, stroke: COLOUR.paper, strokeWidth: 0.4 },
    ),
    Plot.rect(placed.filter(hollow), { ...box, fill: COLOUR.paper, stroke: colour }),
    Plot.text(named, {
      x: left,
      y: 'y',
      text: (bar: Placed) => shorten(bar.label!, Math.floor(room(bar))),
      fill: (bar: Placed) => (hollow(bar) ? COLOUR.ink : COLOUR.paper),
      textAnchor: 'start',
      dx: 4,
      pointerEvents: 'none',
    }),
    Plot.text(flagged, {
      x: right,
      y: 'y',
      text: (bar: Placed) => KINDS[bar.kind].glyph,
      fill: colour,
      stroke: COLOUR.paper,
      strokeWidth: 2.5,
      fontWeight: 'bold',
      fontSize: Math.max(8, Math.min(12, rowHeight)),
    }),
    Plot.dot(due, { x: 'deadlineMs', y: 'y', symbol: 'diamond2', r: 3.5, fill: DEADLINE.colour }),
    Plot.text(now, { x: Plot.identity, text: () => 'now', frameAnchor: 'top', dy: -16 }),
  ];
  const kinds = new Set(placed.map(({ kind }) => KINDS[kind]));
  return chart(
    {
      ...size,
      ...margins,
      height: height + margins.marginTop + margins.marginBottom,
      x,
      y: { domain: [height, 0], axis: null },
      marks,
    },
    [
      ...(waited.length > 0 ? [WAIT] : []),
      ...Object.values(KINDS).filter((kind) => kinds.has(kind)),
      ...(due.length > 0 ? [DEADLINE] : []),
    ],
  );
}

/** `y` is the middle of the bar, in pixels from the top. */
type Placed = GanttBar & { readonly y: number };

/** Gives each bar the first row of its lane that is free from its submission until `untilMs`. */
function layOut(bars: readonly GanttBar[], lanes: number, untilMs: (bar: GanttBar) => number) {
  const sinceMs = (bar: GanttBar) => bar.submitMs ?? bar.startMs;
  const byLane = groupBy(
    bars.toSorted((a, b) => sinceMs(a) - sinceMs(b)),
    (bar) => bar.lane,
  );
  const packed = Array.from({ length: lanes }, (_, lane) => {
    const rows: GanttBar[][] = [];
    for (const bar of byLane.get(lane) ?? []) {
      const free = rows.find((row) => untilMs(row.at(-1)!) <= sinceMs(bar));
      if (free) free.push(bar);
      else rows.push([bar]);
    }
    return rows;
  });
  const rowCount = totalOf(packed, (rows) => rows.length);
  const rowHeight = Math.max(ROW.least, Math.min(ROW.most, Math.floor(ROWS_HEIGHT / rowCount)));
  const tops = [0];
  const placed = packed.flatMap((rows, lane): Placed[] => {
    const laneHeight = Math.max(LANE.least, rows.length * rowHeight + LANE.gap);
    tops.push(tops[lane]! + laneHeight);
    const firstY = tops[lane]! + (laneHeight - (rows.length - 1) * rowHeight) / 2;
    return rows.flatMap((row, index) =>
      row.map((bar) => ({ ...bar, y: firstY + index * rowHeight })),
    );
  });
  return { placed, tops, rowHeight };
}
