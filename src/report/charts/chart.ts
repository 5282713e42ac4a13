/**
 * A chart is a pure function from plain data and a size to Plot's options. Whoever has a document
 * draws it, with `Plot.plot({ ...chart.options, document })`.
 */
import * as Plot from '@observablehq/plot';
import { localTime } from '../../api/job-text.ts';
import { roundStepMs } from '../../model/digest.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import { shorten } from './format.ts';
import { COLOUR } from './theme.ts';

export interface Size {
  readonly width: number;
}

export interface Chart {
  readonly options: Plot.PlotOptions;
  /** For a list of the theme's class `legend`, with each glyph in a `span`. */
  readonly legend: readonly LegendEntry[];
}

/** The glyph has the mark's shape, so that colour is never the only clue. */
export interface LegendEntry {
  readonly glyph: string;
  readonly colour: string;
  readonly label: string;
}

/** What an axis of time covers. It reads as time since `fromMs`, or as local dates and times. */
export interface Period {
  readonly fromMs: number;
  readonly toMs: number;
  readonly clock: 'elapsed' | 'calendar';
}

/** A generous mean for the theme's font. Nothing can be measured where there is no browser. */
export const CHARACTER_WIDTH = 7;

export const GRID = { stroke: COLOUR.rule, strokeOpacity: 1 } as const;

export function chart(options: Plot.PlotOptions, legend: readonly LegendEntry[] = []): Chart {
  return { options: { className: 'chart', marginBottom: 28, ...options }, legend };
}

/** Labels cut to two fifths of the chart, and the left margin that they need. */
export function rowLabels(names: readonly string[], { width }: Size) {
  const labels = names.map((name) => shorten(name, Math.floor((0.4 * width) / CHARACTER_WIDTH)));
  const longest = labels.reduce((most, { length }) => Math.max(most, length), 0);
  return { labels, marginLeft: 16 + longest * CHARACTER_WIDTH };
}

export function labelMark(labels: readonly string[], yOf = (row: number) => row): Plot.Markish {
  return Plot.text(labels, {
    y: (_, row) => yOf(row),
    frameAnchor: 'left',
    textAnchor: 'end',
    dx: -8,
    fill: COLOUR.ink,
  });
}

/** The horizontal scale for a period, given the width that is left for it. */
export function timeScale({ fromMs, toMs, clock }: Period, width: number): Plot.ScaleOptions {
  const most = Math.max(2, Math.floor(width / 64));
  const spanMs = Math.max(1, toMs - fromMs);
  const scale = { domain: [fromMs, fromMs + spanMs], label: null, tickSize: 4 };
  if (clock === 'calendar') {
    const ticks = Math.ceil(Math.min(most / 2, spanMs / SECOND_MS));
    return { ...scale, type: 'time', ticks, tickFormat: calendarTick as (date: Date) => string };
  }
  const stepMs = roundStepMs(spanMs, most);
  return {
    ...scale,
    type: 'linear',
    ticks: Array.from({ length: Math.floor(spanMs / stepMs) + 1 }, (_, n) => fromMs + n * stepMs),
    tickFormat: (ms: number) => (ms === fromMs ? '0' : formatDuration(ms - fromMs)),
  };
}

/** Local, and on the 24-hour clock. Plot's own labels are not, and a lone one is in UTC. */
function calendarTick(_: Date, index: number, ticks: readonly Date[]): string {
  const texts = ticks.map((tick) => localTime(tick.toISOString())!);
  const [day = '', time = ''] = texts[index]!.split(' ');
  const allEndIn = (zeros: string) => texts.every((text) => text.endsWith(zeros));
  if (allEndIn('00:00:00')) return day;
  const clock = allEndIn(':00') ? time.slice(0, -3) : time;
  return texts[index - 1]?.startsWith(day) ? clock : `${clock}\n${day}`;
}

/** Dates take two lines. */
export function timeMargins({ clock }: Period) {
  return { marginRight: 18, marginBottom: clock === 'calendar' ? 38 : 26 };
}
