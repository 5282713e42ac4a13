/** Visits each line with its number and its place, and holds none, as there may be millions. */
export function forEachLine(
  text: string,
  visit: (line: string, number: number, start: number) => void,
): void {
  for (let start = 0, number = 1; start <= text.length; number++) {
    const found = text.indexOf('\n', start);
    const end = found < 0 ? text.length : found;
    visit(text.slice(start, end), number, start);
    start = end + 1;
  }
}
