import * as Plot from '@observablehq/plot';
// This build of linkedom is one file, and loads in a third of the time.
import { parseHTML } from 'linkedom/worker';
import type { Chart, Size } from './charts/chart.ts';
import { html, Markup, type Content } from './html.ts';

export interface Figure {
  readonly title: string;
  /** How to read it, in a line. */
  readonly caption: string;
  readonly chart: (size: Size) => Chart;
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
  const draw = ({ options }: Chart) => {
    const labelled = { ...options, ariaLabel: title, ariaDescription: caption, document };
    const svg = Plot.plot(labelled) as unknown as { outerHTML: string };
    // Assistive tools then read the label, and not each tick.
    return new Markup(svg.outerHTML.replace('<svg ', '<svg role="img" '));
  };
  const main = chart({ width: wide ? WIDTH.page : WIDTH.column });
  const legend = main.legend.map(
    ({ glyph, colour, label }) =>
      html`<li><span style="color: ${colour}">${glyph}</span>${label}</li>`,
  );
  return html`<figure class="${wide ? 'wide' : 'half'}">
    <figcaption>
      <h3>${title}</h3>
      <p>${caption}</p>
    </figcaption>
    <div>
      ${
        legend.length > 0 &&
        html`<ul class="legend">
          ${legend}
        </ul>`
      }
      ${draw(main)}${wide && draw(chart({ width: WIDTH.narrow }))}
    </div>
  </figure>`;
}
