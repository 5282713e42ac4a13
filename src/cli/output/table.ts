import stringWidth from 'string-width';
import { print, printable } from './print.ts';

export type Cell = string | number | null | undefined;

/** Prints rows in aligned columns with no rules, so that `grep` and `awk` can read them. */
export function printTable(rows: readonly (readonly Cell[])[]): void {
  print(tableLines(rows, []));
}

/** For a table that is printed in parts: `widths` has those of the earlier parts, and grows to fit this one. */
export function tableLines(rows: readonly (readonly Cell[])[], widths: number[]): string {
  const cells = rows.map((row) => row.map((cell) => printable(String(cell ?? '-'))));
  for (const row of cells) {
    row.forEach((cell, column) => (widths[column] = Math.max(widths[column] ?? 0, widthOf(cell))));
  }
  const padded = (cell: string, column: number) =>
    cell + ' '.repeat(widths[column]! - widthOf(cell));
  return cells.map((row) => row.map(padded).join('  ').trimEnd()).join('\n');
}

/** A cell's width in the terminal. Plain ASCII skips the library, which is slow on a million cells. */
function widthOf(cell: string): number {
  return /^[ -~]*$/.test(cell) ? cell.length : stringWidth(cell);
}
