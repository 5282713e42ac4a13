/**
 * The item with the least key, or the first of those that tie. Keys are lists, compared like words in
 * a dictionary, so later entries break ties.
 */
export function leastBy<T>(
  items: Iterable<T>,
  keyOf: (item: T) => readonly number[],
): T | undefined {
  let best: T | undefined;
  let bestKey: readonly number[] | undefined;
  for (const item of items) {
    const key = keyOf(item);
    if (!bestKey || precedes(key, bestKey)) [best, bestKey] = [item, key];
  }
  return best;
}

function precedes(a: readonly number[], b: readonly number[]): boolean {
  const differs = a.findIndex((value, index) => value !== b[index]);
  return differs >= 0 && a[differs]! < b[differs]!;
}
