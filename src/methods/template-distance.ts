export interface Element {
  readonly name: string;
  /** What the value is measured in. */
  readonly metric: string;
  readonly value: number | string | boolean;
  /** For a number, the largest possible value less the smallest. */
  readonly range?: number;
}

/** Elements by an id that stays the same when a name changes. */
export type Template = ReadonlyMap<string, Element>;

/** Both the name and the metric differ. */
const MOST_MISMATCH = 2;

/**
 * Equations 9 to 12 of Rashida and Rahmani, "A SLA-Aware Scheduling Architecture in Grid System Using
 * Learning Techniques": a difference for each element, and one for the structure. Each is divided by
 * its range, and the result is their root mean square, from 0 to 1.
 */
export function templateDistance(a: Template, b: Template): number {
  let [shared, squares, mismatches] = [0, 0, 0];
  a.forEach((mine, id) => {
    const theirs = b.get(id);
    if (!theirs) return;
    shared++;
    squares += difference(mine, theirs) ** 2;
    mismatches += Number(mine.name !== theirs.name) + Number(mine.metric !== theirs.metric);
  });
  const elements = a.size + b.size - shared;
  if (elements === 0) return 0;
  const structure = (mismatches + elements - shared) / (MOST_MISMATCH * elements);
  return Math.sqrt((squares + structure ** 2) / (elements + 1));
}

function difference(a: Element, b: Element): number {
  if (typeof a.value !== 'number' || typeof b.value !== 'number')
    return Number(a.value !== b.value);
  const range = Math.max(a.range ?? 1, b.range ?? 1);
  return range === 0 ? 0 : Math.abs(a.value - b.value) / range;
}
