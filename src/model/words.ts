export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Lists the first few items, and counts the rest. */
export function listSome(items: readonly string[], most = 5, separator = ', '): string {
  const rest = items.length - most;
  return items.slice(0, most).join(separator) + (rest > 0 ? `${separator}and ${rest} more` : '');
}

/** The second half of a message about an unknown word: the likely one, or else all of them. */
export function suggest(typed: string, known: readonly string[]): string {
  const close = closest(typed, known);
  return close === undefined ? `use one of: ${listSome(known, 40)}` : `did you mean "${close}"?`;
}

/** The known word that `typed` is most likely a slip for, if any. */
export function closest(typed: string, known: readonly string[]): string | undefined {
  const lower = typed.toLowerCase();
  let best: string | undefined;
  let bestDistance = Math.min(3, Math.ceil(typed.length / 2) + 0.5);
  for (const word of known) {
    const distance = editDistance(lower, word.toLowerCase());
    if (distance < bestDistance) [best, bestDistance] = [word, distance];
  }
  return best;
}

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 0; i < a.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < b.length; j++) {
      next.push(Math.min(row[j + 1]! + 1, next[j]! + 1, row[j]! + (a[i] === b[j] ? 0 : 1)));
    }
    row = next;
  }
  return row[b.length]!;
}

/** A name that every shell can set. */
export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;
