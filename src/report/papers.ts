import type { Claim, Table } from '../model/findings.ts';
import { plural } from '../model/words.ts';
import { formatNumber } from './charts/format.ts';
import { captioned, figure } from './figure.ts';
import { barFigure } from './figures/replay.ts';
import { choicesFigure, searchFigure } from './figures/insight.ts';
import { html, type Content } from './html.ts';
import { note, table, type Page } from './page.ts';
import type { Reproduction } from './subject.ts';

export function reproductionPage({ papers }: Reproduction): Page {
  const tested = papers.filter(({ claims }) => claims.length > 0);
  const claims = tested.flatMap((paper) => paper.claims);
  const holding = (of: readonly Claim[]) => of.filter(({ holds }) => holds).length;
  const held = holding(claims);
  const source =
    tested.length === 1 ? `the paper behind ${tested[0]!.policy}` : plural(tested.length, 'paper');
  const untested = papers.filter((paper) => !tested.includes(paper)).map(({ policy }) => policy);
  return {
    title: `Reproduction of ${papers.length === 1 ? papers[0]!.policy : plural(papers.length, 'paper')}`,
    answer:
      claims.length === 0
        ? 'No experiment could be run.'
        : `Of ${plural(claims.length, 'claim')} in ${source}, ${held || 'none'} ${held > 1 ? 'hold' : 'holds'} when the experiments are run here.`,
    detail: untested.length > 0 ? `The experiments of ${untested.join(', ')} were not run.` : '',
    body: [
      tested.length > 1 &&
        table(
          [{ title: 'Policy' }, { title: 'Paper' }, { title: 'Claims that hold', numeric: true }],
          tested.map((paper) => [
            html`<span class="name">${paper.policy}</span>`,
            paper.title,
            `${holding(paper.claims)} of ${paper.claims.length}`,
          ]),
        ),
      papers.map(paperSection),
    ],
    seeds: "fixed by each experiment's method",
  };
}

function paperSection(paper: Reproduction['papers'][number]): Content {
  const { policy, authors, title, tables, claims, notes = [], searches = [], choices } = paper;
  const verdicts = claims.map(({ claim, holds, evidence }) => [
    html`${claim}<small>${evidence}</small>`,
    holds ? html`<b class="holds">✓ Holds</b>` : html`<b class="fails">✕ Does not hold</b>`,
  ]);
  const learnt = choices && choicesFigure(policy, choices);
  return html`<section>
    <h2>${title}</h2>
    <p>${authors}. The policy is ${policy}.</p>
    ${claims.length > 0 && table([{ title: 'Claim' }, { title: 'Verdict', numeric: true }], verdicts)}
    ${notes.map(note)}
    <div class="figures">
      ${tables.map((each, index) => findings(each, each.method !== tables[index - 1]?.method))}
      ${learnt && figure(learnt)}
      ${searches.map(({ name, value }) => figure(searchFigure(name, value)))}
    </div>
  </section>`;
}

/** Our figures as bars, where they stand alone and share a unit. Otherwise a table. */
function findings({ title, method, rows, mixed }: Table, isNewMethod: boolean): Content {
  const caption = isNewMethod ? method : 'From the same runs.';
  const bounds = new Set(rows.map(({ lowerBound }) => lowerBound));
  const bar = (name: string, value: number | undefined, subdued = false) =>
    value === undefined ? [] : { name, value, text: formatNumber(value), subdued };
  const standsAlone = rows.every(({ published }) => published === undefined);
  if (standsAlone && !mixed && bounds.size === 1 && rows.some(({ ours }) => ours > 0)) {
    const bars = rows.flatMap(({ label, ours }) => bar(label, ours));
    return figure(
      barFigure(title, caption, bars.concat(bar('lower bound', rows[0]!.lowerBound, true))),
    );
  }
  const fields = (['published', 'ours', 'lowerBound'] as const).filter((field) =>
    rows.some((row) => row[field] !== undefined),
  );
  const titles = { published: 'Published', ours: 'Ours', lowerBound: 'Lower bound' };
  const figures = table(
    [{ title: 'Figure' }, ...fields.map((field) => ({ title: titles[field], numeric: true }))],
    rows.map((row) => [
      row.label,
      ...fields.map((field) => (row[field] === undefined ? '–' : formatNumber(row[field]))),
    ]),
  );
  return captioned(title, caption, figures);
}
