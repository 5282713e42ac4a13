import { basename } from 'node:path';
import { backgroundWarnings } from '../model/background-warnings.ts';
import type { Metrics, Summary } from '../model/results.ts';
import { formatDuration, formatSeconds } from '../model/units.ts';
import { listSome, plural } from '../model/words.ts';
import { formatNumber, formatShare } from './charts/format.ts';
import { section } from './figure.ts';
import { comparisonSections } from './figures/comparison.ts';
import { replaySections } from './figures/replay.ts';
import { insightFigures } from './figures/insight.ts';
import { html, type Content } from './html.ts';
import { note, page, table, tiles, type Page } from './page.ts';
import { reproductionPage } from './papers.ts';
import { backtestPage } from './backtest.ts';
import { distanceFromRecord, recordedCell } from './recorded.ts';
import { formatOf, howRanked, measuresShown, tidy, TITLES } from './ranking.ts';
import type { Comparison, Provenance, Replay, Run, Subject } from './subject.ts';
import { capital, outcomeOf, verdictOn } from './verdict.ts';

/** Each has a full set of charts, so their number bounds the size of the file. */
const MOST_IN_DETAIL = 3;

/** One file that needs no network and no scripts. The same arguments always give the same text. */
export function renderReport(subject: Subject, provenance: Provenance): string {
  return page(pageOf(subject), provenance);
}

function pageOf(subject: Subject): Page {
  switch (subject.kind) {
    case 'replay':
      return replayPage(subject);
    case 'run':
      return runPage(subject);
    case 'comparison':
      return comparisonPage(subject);
    case 'reproduction':
      return reproductionPage(subject);
    case 'backtest':
      return backtestPage(subject);
  }
}

function replayPage({ file, summary, digest }: Replay): Page {
  return {
    title: `Replay of ${basename(file)}`,
    answer: `${summary.policy} ${outcomeOf(summary)}`,
    detail: [...faults(summary), ...caveats(summary)].join(' '),
    body: [
      metricTiles(summary),
      digest && [
        replaySections(summary, digest),
        section('Inside the policy', insightFigures(summary.policy, digest)),
      ],
    ],
    seeds: String(summary.seed),
  };
}

function runPage({ file, metrics, policy, failures, late, digest }: Run): Page {
  const unlisted = metrics.jobs - metrics.completed - failures.length;
  const began = digest
    ? `The first job was submitted at ${new Date(digest.fromMs).toISOString().slice(0, 19).replace('T', ' ')} UTC. `
    : '';
  return {
    title: `Run of ${basename(file)}`,
    answer: `The run ${outcomeOf(metrics)}`,
    detail: `${began}${policy ? `The policy was ${policy.name}.` : 'Your broker scheduled the jobs.'}`,
    body: [
      metricTiles(metrics),
      failures.length > 0 &&
        table(
          [{ title: 'Did not complete' }, { title: 'State' }, { title: 'Reason' }],
          failures.map(({ name, state, reason }) => [name, state, reason]),
        ),
      note(unlisted > 0 && `jobs.csv lists the other ${formatNumber(unlisted)}.`),
      late.jobs > 0 &&
        table(
          [{ title: 'Ended late' }, { title: 'By', numeric: true }],
          late.latest.map(({ name, lateMs }) => [name, formatDuration(lateMs)]),
        ),
      note(late.jobs > late.latest.length && `${formatNumber(late.jobs)} jobs ended late in all.`),
      digest && replaySections(metrics, digest),
      digest && policy && section('Inside the policy', insightFigures(policy.name, digest)),
    ],
    seeds: policy ? String(policy.seed) : "the broker's own",
  };
}

function comparisonPage(comparison: Comparison): Page {
  const { file, by, ranked, digests, recorded } = comparison;
  const first = ranked[0]!.runs[0]!;
  const several = ranked.length > 1;
  const seeds = Math.max(...ranked.map(({ runs }) => runs.length));
  const shown = measuresShown(ranked, by);
  const recordedRows = recorded
    ? [['', 'recorded', ...shown.map((measure) => recordedCell(recorded, measure, formatNumber))]]
    : [];
  const ranking = table(
    [
      { title: 'Rank' },
      { title: 'Policy' },
      ...shown.map((measure) => ({ title: capital(TITLES[measure]), numeric: true })),
    ],
    ranked
      .map(({ rank, policy, measures }): Content[] => [
        rank,
        html`<span class="name">${policy}</span>`,
        ...shown.map((measure) => {
          const format = formatOf(measure, formatNumber);
          const { mean, margin } = tidy(measures[measure]);
          const values = ranked.map((other) => other.measures[measure].mean);
          const isBest =
            format(mean) === format(Math.min(...values)) && new Set(values.map(format)).size > 1;
          return [
            isBest ? html`<b>${format(mean)}</b>` : format(mean),
            margin !== null && html`<small>± ${format(margin)}</small>`,
          ];
        }),
      ])
      .concat(recordedRows),
    ranked.filter(({ rank }) => rank === 1).length,
  );
  const details = ranked.slice(0, MOST_IN_DETAIL).map(({ rank, policy, runs }, place) => {
    const digest = digests.get(policy);
    return (
      digest &&
      html`<details ${place === 0 && 'open'}>
        <summary>${rank}. ${policy}</summary>
        ${replaySections(runs[0]!, digest)}
      </details>`
    );
  });
  return {
    title: `Comparison on ${basename(file)}, ${plural(first.jobs, 'job')}`,
    ...(several
      ? verdictOn(ranked, by)
      : { answer: `${first.policy} ${outcomeOf(first)}`, detail: 'No other policy was compared.' }),
    body: [
      ranking,
      note(
        [
          howRanked(ranked, by),
          ...(several ? ['The best of each column is in bold.'] : []),

          ...caveats(first),
        ].join(' '),
      ),
      recorded && note(distanceFromRecord(recorded)),
      several && comparisonSections(comparison),
      section(
        'Inside the policies',
        ranked
          .flatMap(({ policy }) => insightFigures(policy, digests.get(policy) ?? {}))
          .sort((a, b) => Number(b?.wide ?? 0) - Number(a?.wide ?? 0)),
      ),
      html`<section>
        <h2>${ranked.length > MOST_IN_DETAIL ? 'The leaders' : 'Each policy'} in detail</h2>
        ${details}
      </section>`,
    ],
    seeds: seeds > 1 ? `1 to ${seeds}` : '1',
  };
}

function metricTiles(metrics: Metrics): Content {
  const { deadlines, cost } = metrics;
  const figures = {
    'Mean wait': formatSeconds(metrics.meanWait),
    'Longest wait': formatSeconds(metrics.maxWait),
    'Bounded slowdown': formatNumber(metrics.meanBoundedSlowdown),
    Utilisation: formatShare(metrics.utilisation),
    ...(deadlines.total > 0 && { 'Deadlines met': formatShare(deadlines.met / deadlines.total) }),
    ...(cost > 0 && { Cost: formatNumber(cost) }),
  };
  return metrics.makespan > 0 && tiles(figures);
}

function faults({ failures }: Summary): string[] {
  if (!failures) return [];
  const { outages, stalls, requeued, lost } = failures;
  return [
    `It met ${plural(outages, 'outage')} and ${plural(stalls, 'stall')}, rescheduled ${plural(requeued, 'attempt')} and lost ${plural(lost, 'job')}.`,
  ];
}

function caveats(summary: Summary): string[] {
  const { skipped, cutAtLimit, jobsWithoutLimit, backgrounds = [] } = summary;
  const shared = backgrounds.map(
    ({ site, utilisation }) => `${formatShare(utilisation)} of ${site}`,
  );
  return [
    shared.length > 0 &&
      `Other people's jobs used ${listSome(shared)}; the figures and charts count yours alone.`,
    ...backgroundWarnings([summary]).map((warning) => `${capital(warning)}.`),
    skipped > 0 && `The replay skipped ${plural(skipped, 'row')}.`,
    cutAtLimit > 0 && `The run time of ${plural(cutAtLimit, 'job')} was cut at the limit.`,
    jobsWithoutLimit > 0 &&
      `Estimates were perfect for ${plural(jobsWithoutLimit, 'job')} with no limit.`,
  ].filter((text) => text !== false);
}
