import { plot } from '@observablehq/plot';
import { useLayoutEffect, useRef, useState } from 'react';
import type { Chart, Size } from '../../report/charts/chart.ts';

interface Props {
  /** What the picture shows, for those who cannot see it. */
  readonly label: string;
  readonly draw: (size: Size) => Chart;
}

/** One of the shared charts, as wide as its place. */
export function Figure({ label, draw }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  const chart = width > 0 ? draw({ width }) : undefined;

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(holder.current!);
    return () => observer.disconnect();
  }, []);

  useLayoutEffect(() => {
    // A link that is replaced while the button is down loses its click.
    if (!chart || holder.current!.matches(':active')) return;
    const picture = plot(chart.options);
    // The content security policy would refuse Plot's own styles. The page has their like.
    picture.querySelector('style')?.remove();
    // Each drawing would take the focus from the last, so the keyboard gets a table instead.
    for (const link of picture.querySelectorAll('a')) link.setAttribute('tabindex', '-1');
    holder.current!.replaceChildren(picture);
  });

  return (
    <figure>
      <ul className="legend">
        {chart?.legend.map(({ glyph, colour, label: meaning }) => (
          <li key={meaning}>
            <span style={{ color: colour }} aria-hidden>
              {glyph}
            </span>
            {meaning}
          </li>
        ))}
      </ul>
      <div ref={holder} role="img" aria-label={label} />
    </figure>
  );
}
