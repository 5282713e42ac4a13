/** The charts of one schedule. Each is left out when it has nothing to say. */
import type { ClassWaits, Digest } from '../../model/digest.ts';
import type { Metrics } from '../../model/results.ts';
import { totalOf } from '../../model/total.ts';
import { formatCost, formatDuration, LEAST_COST_SHOWN } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { barChart, type Bar } from '../charts/bars.ts';
import { throughputChart } from '../charts/curves.ts';
import { formatNumber, formatShare } from '../charts/format.ts';
import { seriesChart, type TimeSeries } from '../charts/series.ts';
import { COLOUR } from '../charts/theme.ts';
import { section, type Figure } from '../figure.ts';
import type { Content } from '../html.ts';
import { periodOf, scheduleFigure } from './schedule.ts';

const MOST_BARS = 12;

export function replaySections(metrics: Metrics, digest: Digest): Content {
  return [
    section('Over time', [...loadFigures(digest), scheduleFigure(digest)]),
    section(
      'Waiting',
      metrics.maxWait > 0 && digest.classes.length > 1 ? waitFigures(digest.classes) : [],
    ),
    section(
      'Deadlines and promises',
      metrics.deadlines.total > 0 ? deadlineFigures(metrics, digest) : [],
    ),
    section('Load', [balanceFigure(digest), throughputFigure(digest)]),
    section('Cost', metrics.cost >= LEAST_COST_SHOWN ? costFigures(metrics, digest) : []),
  ];
}

export function barFigure(
  title: string,
  caption: string,
  bars: readonly Bar[],
  whole?: number,
): Figure {
  return { title, caption, chart: (size) => barChart(bars, size, whole) };
}

export function shareBar(name: string, part: number, whole: number): Bar {
  const text = `${formatShare(part / whole)} of ${formatNumber(whole)}`;
  return { name, value: part / whole, text };
}

function overTime(digest: Digest, series: Omit<TimeSeries, 'period' | 'stepMs'>): Figure['chart'] {
  return (size) =>
    seriesChart({ ...series, period: periodOf(digest), stepMs: digest.stepMs }, size);
}

function loadFigures(digest: Digest): (Figure | false)[] {
  const { load, stepMs } = digest;
  const step = `in means over ${formatDuration(stepMs)}`;
  const queues = load.filter(({ queue }) => queue.some((jobs) => jobs > 0));
  return [
    {
      title: 'Utilisation',
      caption: `The share of CPUs in use, ${step}. Time counts from the first submission.`,
      chart: overTime(digest, {
        unit: 'share',
        rows: load.map(({ name, utilisation }) => ({ name, values: utilisation })),
      }),
      wide: true,
    },
    queues.length > 0 && {
      title: 'Queue length',
      caption: `Jobs waiting, ${step}.${load.length > 1 ? ' A job counts at the site where it ran. Each strip has its own scale.' : ''}`,
      chart: overTime(digest, {
        unit: 'count',
        colour: COLOUR.second,
        ownScales: true,
        rows: queues.map(({ name, queue }) => ({ name, values: queue })),
      }),
      wide: true,
    },
  ];
}

function waitFigures(classes: readonly ClassWaits[]): Figure[] {
  const bars = (field: 'meanWaitMs' | 'longestWaitMs') =>
    classes.map((each) => ({
      name: `${each.name} (${formatNumber(each.jobs)})`,
      value: each[field],
      text: formatDuration(each[field]),
    }));
  const bounds = classes
    .slice(0, -1)
    .map(({ name, longestRunMs }) => `${name} up to ${formatDuration(longestRunMs)}`);

  return [
    barFigure('Mean wait by job class', `By run time: ${bounds.join(', ')}.`, bars('meanWaitMs')),
    barFigure(
      'Longest wait by job class',
      'The unluckiest job of each. The number of jobs is in brackets.',
      bars('longestWaitMs'),
    ),
  ];
}

function deadlineFigures({ deadlines, promises }: Metrics, digest: Digest): (Figure | false)[] {
  const { firm, likely, made, kept, calibration } = promises;
  const groups: [string, number, number][] = [['all', deadlines.met, deadlines.total]];
  if (made > 0) {
    groups.push(
      ['firm promise', firm.kept, firm.made],
      ['likely promise', likely.kept, likely.made],
      ['no promise', deadlines.met - kept, deadlines.total - made],
    );
  }
  return [
    barFigure(
      'Deadlines met',
      made > 0
        ? 'By the promise made at submission. Full bars are best.'
        : 'A full bar means that none was missed. No promises were made.',
      groups.filter(([, , whole]) => whole > 0).map((group) => shareBar(...group)),
      1,
    ),
    calibration.length > 0 &&
      barFigure(
        'Likely promises kept',
        'An honest promise is kept about as often as it says.',
        calibration.map((bin) =>
          shareBar(`said ${formatShare(bin.meanProbability)}`, bin.shareKept * bin.made, bin.made),
        ),
        1,
      ),
    deadlines.missed > 0 && {
      title: 'When deadlines were missed',
      caption: `Misses by when they were due, in steps of ${formatDuration(digest.stepMs)}.`,
      chart: overTime(digest, {
        unit: 'count',
        colour: COLOUR.bad,
        rows: [{ name: '', values: digest.missed }],
      }),
      wide: calibration.length > 0,
    },
  ];
}

function balanceFigure({ balance: { of, parts } }: Digest): Figure | false {
  if (parts.length <= MOST_BARS) {
    const bars = parts.map((part) => ({ ...part, text: formatShare(part.value) }));
    const caption = `Each ${of}'s utilisation. Even bars mean an even load.`;
    return parts.length > 1 && barFigure('Load balance', caption, bars, 1);
  }
  const tenths = Array.from({ length: 10 }, (_, tenth) => {
    const { length } = parts.filter(({ value }) => Math.min(9, Math.floor(10 * value)) === tenth);
    return { name: `${10 * tenth}–${10 * tenth + 10}%`, value: length, text: plural(length, of) };
  });
  const caption = `How many ${of}s had each utilisation. An even load puts them all in one row.`;
  return barFigure('Load balance', caption, tenths.reverse());
}

function throughputFigure({ throughput }: Digest): Figure | undefined {
  if (!throughput) return undefined;
  const { window, windows, points, line } = throughput;
  const formula = `${formatNumber(100 * line.intercept)}% ${line.slope < 0 ? '−' : '+'} ${formatNumber(Math.abs(100 * line.slope))}% a job`;
  const drawn = points.length < windows ? `, of which ${points.length} are drawn` : '';
  return {
    title: 'Utilisation against completed jobs',
    caption: `The line, ${formula}, explains ${formatShare(Math.max(0, line.rSquared))} of the variance over ${plural(windows, window)}${drawn}.`,
    chart: (size) => throughputChart(throughput, size),
  };
}

function costFigures({ sites, cost }: Metrics, digest: Digest): (Figure | false)[] {
  const costliest = sites.filter((site) => site.cost > 0).sort((a, b) => b.cost - a.cost);
  const rest = costliest.length > MOST_BARS ? costliest.splice(MOST_BARS - 1) : [];
  const bar = (name: string, value: number) => ({
    name,
    value,
    text: `${formatCost(value)} (${formatShare(value / cost)})`,
  });
  const bars = costliest.map((site) => bar(site.name, site.cost));
  if (rest.length > 0)
    bars.push(
      bar(
        plural(rest.length, 'other site'),
        totalOf(rest, (site) => site.cost),
      ),
    );
  return [
    {
      title: 'Cost so far',
      caption: 'A job counts when it ends. A steep rise is fast spending.',
      chart: overTime(digest, { unit: 'count', rows: [{ name: '', values: digest.costSoFar }] }),
      wide: bars.length < 2,
    },
    bars.length > 1 &&
      barFigure(
        'Cost by site',
        'Where the money went. Sites that charged nothing are left out.',
        bars,
      ),
  ];
}
