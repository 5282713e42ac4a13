import { THEME } from './charts/theme.ts';
import { WIDTH } from './figure.ts';
import { html, Markup, type Content } from './html.ts';
import type { Provenance } from './subject.ts';
import type { Verdict } from './verdict.ts';

export interface Page extends Verdict {
  /** What was done, such as "Replay of week.csv". */
  readonly title: string;
  readonly body: Content;
  /** Absent where there is none to choose. */
  readonly seeds?: string;
}

/** Should a name ever slip through as markup, it could neither run nor fetch anything. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

const STYLE = `
* { box-sizing: border-box; }
body { max-width: ${WIDTH.page + 48}px; margin: 0 auto; padding: 48px 24px; background: var(--paper); color: var(--ink); font: 15px/1.5 var(--font); overflow-wrap: anywhere; }
h1 { margin: 10px 0 12px; font-size: 28px; font-weight: 600; line-height: 1.25; letter-spacing: -0.01em; text-wrap: pretty; }
h2 { margin: 52px 0 20px; padding-top: 14px; border-top: 1px solid var(--rule); font-size: 20px; font-weight: 600; line-height: 1.3; }
h3 { margin: 0; font-size: 15px; font-weight: 600; }
p { margin: 0; color: var(--muted); }
header { margin-bottom: 32px; }
header p { font-size: 16px; }
header p:first-child { font-size: 14px; }
header b { margin-right: 8px; color: var(--accent); }
h2 + p { margin: -14px 0 20px; font-size: 14px; }
.note { margin-top: 10px; font-size: 13px; }
.figures { display: grid; grid-template-columns: repeat(2, minmax(0, 1fr)); gap: 36px ${WIDTH.page - 2 * WIDTH.column}px; }
.scroll + .figures, .note + .figures { margin-top: 32px; }
figure { display: grid; grid-row: span 2; grid-template: subgrid / minmax(0, 1fr); gap: 0; margin: 0; break-inside: avoid; }
figcaption { margin-bottom: 10px; }
figcaption p { font-size: 13px; }
.wide { grid-column: 1 / -1; }
.wide svg + svg { display: none; }
.tiles { display: flex; flex-wrap: wrap; gap: 8px; margin: 0; }
.tiles div { flex: 1 1 130px; min-width: max-content; padding: 12px 14px; border-radius: 6px; background: var(--panel); }
.tiles dd { margin: 0; font-size: 21px; font-weight: 600; }
dt { color: var(--muted); font-size: 13px; }
.scroll { overflow-x: auto; }
.tiles ~ .scroll { margin-top: 24px; }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; overflow-wrap: break-word; }
th, td { padding: 7px 10px; border-bottom: 1px solid var(--rule); text-align: left; vertical-align: baseline; }
th { color: var(--muted); font-size: 13px; font-weight: 500; vertical-align: bottom; }
.number { text-align: right; }
td.number, .name, .holds, .fails { white-space: nowrap; }
td small { display: block; color: var(--muted); font-size: 13px; }
tr.first { background: var(--panel); }
.holds { color: var(--good); }
.fails { color: var(--bad); }
details { margin-top: 12px; padding: 0; }
summary { padding: 12px 14px; border-radius: 6px; background: var(--panel); font-weight: 600; cursor: pointer; }
details[open] { margin-bottom: 40px; }
details h2 { margin-top: 32px; font-size: 17px; }
summary + section h2 { margin-top: 8px; border: 0; }
footer { margin-top: 56px; padding-top: 16px; border-top: 1px solid var(--rule); font-size: 13px; }
footer dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 16px; margin: 0; }
footer dd { margin: 0; }
@media screen and (max-width: 720px) {
  body { max-width: ${WIDTH.column + 32}px; padding: 24px 16px; }
  h1 { font-size: 22px; }
  .figures { grid-template-columns: minmax(0, 1fr); }
  .wide svg { display: none; }
  .wide svg + svg { display: block; width: 100%; }
}
`;

export function page(
  { title, answer, detail, body, seeds }: Page,
  { command, version }: Provenance,
): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${POLICY}" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${title} · Gridlark</title>
        ${new Markup(`<style>${THEME}${STYLE}</style>`)}
      </head>
      <body>
        <header>
          <p><b>Gridlark</b> ${title}</p>
          <h1>${answer}</h1>
          <p>${detail}</p>
        </header>
        <main>${body}</main>
        <footer>
          <dl>
            <dt>Command</dt>
            <dd><code>${command}</code></dd>
            ${
              seeds !== undefined &&
              html`<dt>Seed</dt>
                <dd>${seeds}</dd>`
            }
            <dt>Version</dt>
            <dd>${version}</dd>
          </dl>
        </footer>
      </body>
    </html>`.text;
}

export interface Column {
  readonly title: string;
  readonly numeric?: boolean;
}

/** A table that scrolls sideways on a phone. The first `leaders` rows stand out. */
export function table(
  columns: readonly Column[],
  rows: readonly (readonly Content[])[],
  leaders = 0,
): Markup {
  const classOf = (column: number) => (columns[column]!.numeric ? 'number' : 'text');
  const head = columns.map(
    ({ title }, column) => html`<th class="${classOf(column)}">${title}</th>`,
  );
  const body = rows.map((cells, row) => {
    const data = cells.map((cell, column) => html`<td class="${classOf(column)}">${cell}</td>`);
    return html`<tr class="${row < leaders && 'first'}">
      ${data}
    </tr>`;
  });
  return html`<div class="scroll">
    <table>
      <thead>
        <tr>
          ${head}
        </tr>
      </thead>
      <tbody>
        ${body}
      </tbody>
    </table>
  </div>`;
}

/** A few named figures, in large type. */
export function tiles(figures: Readonly<Record<string, string>>): Markup {
  const items = Object.entries(figures).map(
    ([name, value]) =>
      html`<div>
        <dt>${name}</dt>
        <dd>${value}</dd>
      </div>`,
  );
  return html`<dl class="tiles">${items}</dl>`;
}

export function note(text: string | false): Content {
  return text && html`<p class="note">${text}</p>`;
}
