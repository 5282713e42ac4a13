/** The page of a backtest. */
import { basename } from 'node:path';
import { LEVELS, QUOTED, type GroupScore, type WaitScore } from '../model/backtest.ts';
import { formatSeconds } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { caveatsOf, fellShort, headlineOf, shortfallsOf } from './backtest-text.ts';
import { formatNumber, formatShare } from './charts/format.ts';
import { figure, type Figure } from './figure.ts';
import { barFigure } from './figures/replay.ts';
import { html, type Content } from './html.ts';
import { note, table, tiles, type Page } from './page.ts';
import type { Backtest } from './subject.ts';

const MOST_GROUPS = 12;

const QUOTED_BOUND = `${formatShare(LEVELS[QUOTED]!)} bound`;

export function backtestPage({ file, summary }: Backtest): Page {
  const { scored, firstTenth, skipped, byPartition } = summary;
  const { held, typical } = scored.bounds[QUOTED]!;
  return {
    title: `Backtest of wait forecasts on ${basename(file)}`,
    answer: headlineOf(scored),
    detail: [...shortfallsOf(scored), ...caveatsOf(summary)].join(' '),
    body: [
      tiles({
        [`${QUOTED_BOUND} held`]: formatShare(held),
        [`Typical ${QUOTED_BOUND}`]: formatSeconds(typical),
        'Typical wait': formatSeconds(scored.typicalWait),
        Loss: formatNumber(scored.loss),
      }),
      table(
        ['Bound', 'Held', 'Typical bound', 'Held in the first tenth'].map(columnOf),
        scored.bounds.map((bound, index) => [
          formatShare(bound.level),
          heldCell(bound),
          formatSeconds(bound.typical),
          heldCell(firstTenth.bounds[index]!),
        ]),
      ),
      note(
        'A bound holds if the job waits no longer. ▼ marks one that held less often than stated; by chance alone, a sound one often falls a little short. A typical time is a geometric mean. ' +
          'The loss is the pinball loss of log(wait + 1 minute), which grows both with misses and with loose bounds.',
      ),
      note(skipped > 0 && `The backtest skipped ${plural(skipped, 'row')}.`),
      breakdown('Over time', 'Tenth from', [
        { name: 'the start (scored apart)', ...firstTenth },
        ...summary.overTime,
      ]),
      breakdown('By CPUs', 'CPUs', summary.byCpus),
      breakdown('By limit', 'Limit', summary.byLimit),
      breakdown('By partition', 'Partition', byPartition.slice(0, MOST_GROUPS)),
      note(byPartition.length > MOST_GROUPS && 'summary.json has the smaller partitions too.'),
    ],
  };
}

function breakdown(heading: string, title: string, groups: readonly GroupScore[]): Content {
  const titles = [
    ...[title, 'Jobs', ...LEVELS.map((level) => `${formatShare(level)} held`)],
    ...['Typical wait', `Typical ${QUOTED_BOUND}`, 'Loss'],
  ];
  const rows = groups.map(({ name, jobs, bounds, typicalWait, loss }) => [
    html`<span class="name">${name}</span>`,
    formatNumber(jobs),
    ...bounds.map(heldCell),
    formatSeconds(typicalWait),
    formatSeconds(bounds[QUOTED]!.typical),
    formatNumber(loss),
  ]);
  return (
    groups.length > 1 &&
    html`<section>
      <h2>${heading}</h2>
      ${table(titles.map(columnOf), rows)}
      <div class="figures">${[missFigure(groups), tightnessFigure(groups)].map(figure)}</div>
    </section>`
  );
}

function missFigure(groups: readonly GroupScore[]): Figure {
  const allowed = 1 - LEVELS[QUOTED]!;
  const bar = (name: string, value: number) => ({ name, value, text: formatShare(value) });
  return barFigure(
    `Waits past the ${QUOTED_BOUND}`,
    'A bar longer than the grey one is too many.',
    [
      ...groups.map(({ name, bounds }) => bar(name, 1 - bounds[QUOTED]!.held)),
      { ...bar('as stated', allowed), subdued: true },
    ],
  );
}

function tightnessFigure(groups: readonly GroupScore[]): Figure {
  return barFigure(
    `The typical ${QUOTED_BOUND}`,
    'Shorter is more useful, as long as the bound holds.',
    groups.map(({ name, bounds }) => {
      const { typical } = bounds[QUOTED]!;
      return { name, value: typical, text: formatSeconds(typical) };
    }),
  );
}

function heldCell(bound: WaitScore['bounds'][number]): Content {
  const text = formatShare(bound.held);
  return fellShort(bound) ? html`<span class="fails">▼ ${text}</span>` : text;
}

function columnOf(title: string, index: number) {
  return { title, numeric: index > 0 };
}
