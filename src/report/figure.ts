import * as Plot from '@observablehq/plot';
// This build of linkedom is one file, and loads in a third of the time.
import { parseHTML } from 'linkedom/worker';
import type { Chart, Size } from './charts/chart.ts';
import { html, Markup, type Content } from './html.ts';

export interface Figure {
  readonly title: string;
  /** How to read it, in a line. */
  readonly caption: string;
  /** Absent where the caption says all that there is to say. */
  readonly chart?: (size: Size) => Chart;
  /** Whether it takes both columns. */
  readonly wide?: boolean;
}

/** In pixels. A page with no scripts cannot redraw, so a wide chart comes with a narrow twin for phones. */
export const WIDTH = { page: 920, column: 440, narrow: 380 } as const;

const { document } = parseHTML('<html></html>') as unknown as { document: unknown };

/** A heading and its figures, or nothing if there are none. */
export function section(
  heading: string,
  figures: readonly (Figure | false | undefined)[],
  remark: string | false = false,
): Content {
  const shown = figures.filter((each) => typeof each === 'object');
  return (
    shown.length > 0 &&
    html`<section>
      <h2>${heading}</h2>
      ${remark && html`<p>${remark}</p>`}
      <div class="figures">${shown.map(figure)}</div>
    </section>`
  );
}

export function figure({ title, caption, chart, wide }: Figure): Markup {
  const widths = wide ? [WIDTH.page, WIDTH.narrow] : [WIDTH.column];
  const charts = chart ? widths.map((width) => chart({ width })) : [];
  const drawings = charts.map(({ options }) => {
    const labelled = { ...options, ariaLabel: title, ariaDescription: caption, document };
    const svg = Plot.plot(labelled) as unknown as { outerHTML: string };
    // Assistive tools then read the label, and not each tick.
    return new Markup(svg.outerHTML.replace('<svg ', '<svg role="img" '));
  });
  const entries = (charts[0]?.legend ?? []).map(
    ({ glyph, colour, label }) =>
      html`<li><span style="color: ${colour}">${glyph}</span>${label}</li>`,
  );
  const legend =
    entries.length > 0 &&
    html`<ul class="legend">
      ${entries}
    </ul>`;
  return captioned(title, caption, [legend, drawings], wide);
}

export function captioned(title: string, caption: string, content: Content, wide = false): Markup {
  return html`<figure class="${wide && 'wide'}">
    <figcaption>
      <h3>${title}</h3>
      <p>${caption}</p>
    </figcaption>
    <div>${content}</div>
  </figure>`;
}
