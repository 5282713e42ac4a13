/** Number formats for charts, with fewer digits than the terminal prints. */

const SMALL = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const COMPACT = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

/** `0.123`, `12.3`, `12,345`. */
export function formatNumber(value: number): string {
  return (Math.abs(value) < 1000 ? SMALL : WHOLE).format(value);
}

/** For an axis: `950`, `12.3K`, `4M`. */
export function formatCount(value: number): string {
  return COMPACT.format(value);
}

/** Never rounds to all or to nothing what is neither. */
export function formatShare(share: number): string {
  const percent = Number((100 * share).toFixed(1));
  if (percent === 100 && share < 1 - 1e-9) return '>99.9%';
  return percent === 0 && share > 0 ? '<0.1%' : `${percent}%`;
}

export function shorten(text: string, mostCharacters: number): string {
  const characters = Array.from(text.replace(/\s+/g, ' '));
  const kept = characters.length > mostCharacters ? mostCharacters - 1 : characters.length;
  return characters.slice(0, Math.max(0, kept)).join('') + (kept < characters.length ? '…' : '');
}
