/** Braces in a pattern, as in a shell: `{png,pdf}` and `{1..4}`. */

/** Bounds the work of matching, since a partner chooses patterns too. */
export const MOST_CHOICES = 256;
const RANGE = /^(\d{1,9})\.\.(\d{1,9})$/;

/**
 * The patterns that the braces stand for, or nothing if there are too many. Braces that hold no choice are text.
 * @param tokens are a pattern's characters, but that a set in brackets is one.
 */
export function choicesOf(tokens: readonly string[]): string[] | undefined {
  /** For each open brace: the choices before its last comma, and the spellings of what follows that. */
  const outermost = { before: [] as string[][], current: [''] };
  const open = [outermost];
  const append = (endings: readonly string[]) => {
    const group = open.at(-1)!;
    if (group.current.length * endings.length > MOST_CHOICES) return false;
    group.current = group.current.flatMap((text) => endings.map((ending) => text + ending));
    return true;
  };
  const paired = pairedBraces(tokens);
  for (const [index, token] of tokens.entries()) {
    const group = open.at(-1)!;
    if (token === '{' && paired.has(index)) open.push({ before: [], current: [''] });
    else if (token === ',' && group !== outermost) {
      group.before.push(group.current);
      group.current = [''];
    } else if (token === '}' && paired.has(index)) {
      open.pop();
      const { before, current } = group;
      const choices = before.length > 0 ? [...before.flat(), ...current] : current.flatMap(rangeOf);
      if (!append(choices)) return undefined;
    } else append([token]);
  }
  return outermost.current;
}

function pairedBraces(tokens: readonly string[]): Set<number> {
  const paired = new Set<number>();
  const open: number[] = [];
  for (const [index, token] of tokens.entries()) {
    if (token === '{') open.push(index);
    else if (token === '}' && open.length > 0) paired.add(open.pop()!).add(index);
  }
  return paired;
}

/** A long range is cut to one more than is allowed. */
function rangeOf(text: string): string[] {
  const ends = RANGE.exec(text)?.slice(1);
  if (!ends) return [`{${text}}`];
  const [low, high] = [Math.min(...ends.map(Number)), Math.max(...ends.map(Number))];
  const isPadded = ends.some((end) => /^0\d/.test(end));
  const width = isPadded ? Math.max(...ends.map((end) => end.length)) : 0;
  return Array.from({ length: Math.min(high - low, MOST_CHOICES) + 1 }, (_, index) =>
    String(low + index).padStart(width, '0'),
  );
}
