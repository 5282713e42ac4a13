/** Marks take their colours from CSS variables, so that one drawing serves in light and in dark. */
export const COLOUR = {
  paper: 'var(--paper)',
  ink: 'var(--ink)',
  muted: 'var(--muted)',
  rule: 'var(--rule)',
  neutral: 'var(--neutral)',
  accent: 'var(--accent)',
  second: 'var(--second)',
  good: 'var(--good)',
  bad: 'var(--bad)',
} as const;

/** The hues are Okabe and Ito's, from "Color Universal Design", which colour-blind readers can tell apart. */
export const THEME = `
:root {
  color-scheme: light dark;
  --paper: #fff; --panel: #f4f6f8; --ink: #1b232b; --muted: #5a6672; --rule: #dde2e7;
  --neutral: #a3afba; --accent: #0072b2; --second: #d99400; --good: #008a64; --bad: #c75300;
  --font: system-ui, -apple-system, "Segoe UI", Roboto, "Helvetica Neue", Arial, sans-serif;
}
@media (prefers-color-scheme: dark) {
  :root {
    --paper: #14181d; --panel: #1d232a; --ink: #e6eaee; --muted: #9ba7b3; --rule: #303943;
    --neutral: #5f6c79; --accent: #56b4e9; --second: #e6b23c; --good: #2fc49a; --bad: #f58440;
  }
}
svg.chart { --plot-background: var(--paper); color: var(--muted); font: 12px var(--font); overflow: visible; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 0 0 6px; padding: 0; list-style: none; color: var(--muted); font-size: 13px; }
.legend span { margin-right: 5px; }
`;
