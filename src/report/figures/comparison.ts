/** The charts that set policies side by side, in the order of their ranking. */
import type { Digest } from '../../model/digest.ts';
import { formatDuration } from '../../model/units.ts';
import type { Bar } from '../charts/bars.ts';
import { formatNumber } from '../charts/format.ts';
import { seriesChart } from '../charts/series.ts';
import { COLOUR } from '../charts/theme.ts';
import { section, type Figure } from '../figure.ts';
import type { Content } from '../html.ts';
import { formatOf, measuresShown, tidy, TITLES, type Measure } from '../ranking.ts';
import type { Comparison } from '../subject.ts';
import { capital } from '../verdict.ts';
import { barFigure, shareBar } from './replay.ts';

const CAPTIONS: Readonly<Record<Measure, string>> = {
  missed: 'Jobs that ended late, or did not complete.',
  slowdown: 'Wait and run time, over run time.',
  'mean-wait': 'From submission to start.',
  'max-wait': 'What the unluckiest job endured.',
  makespan: 'From the first submission to the last finish.',
  cost: 'The price of the CPU time used.',
};

export function comparisonSections(comparison: Comparison): Content {
  const { ranked, by, digests } = comparison;
  const replays = ranked.flatMap(({ policy }) => {
    const digest = digests.get(policy);
    return digest ? { policy, digest } : [];
  });
  const leaders = new Set(ranked.filter(({ rank }) => rank === 1).map(({ policy }) => policy));
  const compared = (title: string, caption: string, bars: readonly Bar[], whole?: number) => {
    const marked = bars.map((bar) => ({ ...bar, subdued: !leaders.has(bar.name) }));
    return bars.some(({ value }) => value > 0) && barFigure(title, caption, marked, whole);
  };
  const firstRuns = ranked.map(({ runs }) => runs[0]!);

  const measures = measuresShown(ranked, by).map((measure) => {
    const bars = ranked.map(({ policy, measures: { [measure]: estimate } }) => ({
      name: policy,
      value: estimate.mean,
      margin: tidy(estimate).margin,
      text: formatOf(measure, formatNumber)(estimate.mean),
    }));
    const differs = bars.some(({ text }) => text !== bars[0]!.text);
    return (
      differs && compared(capital(TITLES[measure]), `${CAPTIONS[measure]} Shorter is better.`, bars)
    );
  });
  const balance = compared(
    'Load balance',
    "How far the sites' utilisations spread. Shorter is more even.",
    firstRuns.map(({ policy, loadDeviation }) => ({
      name: policy,
      value: loadDeviation,
      text: `${(100 * loadDeviation).toFixed(1)} points`,
    })),
  );
  const promises = compared(
    'Promises kept',
    'Of those made at submission. Policies that made none are left out.',
    firstRuns.flatMap(({ policy, promises: { made, kept } }) =>
      made > 0 ? shareBar(policy, kept, made) : [],
    ),
    1,
  );
  const classes = replays[0]?.digest.classes ?? [];
  const waits = classes.map(({ name, longestRunMs }, index) =>
    compared(
      `Mean wait of ${name} jobs`,
      `Jobs that run for ${index > 0 ? `over ${formatDuration(classes[index - 1]!.longestRunMs)}, and ` : ''}up to ${formatDuration(longestRunMs)}.`,
      replays.flatMap(({ policy, digest }) =>
        digest.classes
          .filter((each) => each.name === name)
          .map(({ meanWaitMs }) => ({
            name: policy,
            value: meanWaitMs,
            text: formatDuration(meanWaitMs),
          })),
      ),
    ),
  );
  return [
    section(
      'Side by side',
      [...measures, balance, promises],
      ranked.some(({ runs }) => runs.length > 1) &&
        'Whiskers are 95% confidence intervals. Whatever is not in the table above is drawn from seed 1.',
    ),
    section('Waiting', [queueFigure(replays), ...(classes.length > 1 ? waits : [])]),
  ];
}

function queueFigure(replays: readonly { policy: string; digest: Digest }[]): Figure | false {
  const rows = replays.map(({ policy, digest }) => ({
    name: policy,
    values: digest.load[0]!.queue,
    stepMs: digest.stepMs,
  }));
  if (!rows.some(({ values }) => values.some((jobs) => jobs > 0))) return false;
  const { fromMs, stepMs } = replays[0]!.digest;
  const toMs = Math.max(...replays.map(({ digest }) => digest.toMs));
  const period = { fromMs, toMs, clock: 'elapsed' } as const;
  return {
    title: 'Queue length under each policy',
    caption: 'Jobs waiting in the whole grid, on one scale. The less colour, the less waiting.',
    chart: (size) =>
      seriesChart({ period, stepMs, unit: 'count', rows, colour: COLOUR.second }, size),
    wide: true,
  };
}
