/** Rows of values for a fuzzy system's inputs. */
import { at, badInput } from '../../model/errors.ts';
import { parseNumber } from '../../model/units.ts';
import { plural, listSome } from '../../model/words.ts';

/**
 * Each row has a number for each input, in order. If a header comes first, the columns are found by
 * the inputs' names instead, and other columns are ignored.
 */
export function parseInputRows(text: string, names: readonly string[]): number[][] {
  const lines = text.split(/\r\n?|\n/).flatMap((line, index) => {
    const cells = cellsOf(line.trim());
    // A spreadsheet's "#N/A" is a bad value, not a comment.
    const skipped = /^\s*(%|#+(\s|$))/.test(line) || !cells.some(Boolean);
    return skipped ? [] : { cells, place: `line ${index + 1}` };
  });
  const header = lines[0]?.cells.every((cell) => /^(\p{L}|$)/u.test(cell))
    ? lines.shift()
    : undefined;
  const columns = header
    ? at(header.place, () => columnsOf(names, header.cells))
    : names.map((_, index) => index);
  const expected = header?.cells ?? names;

  return lines.map(({ cells, place }) =>
    at(place, () => {
      if (cells.length === expected.length)
        return columns.map((column) => parseNumber(cells[column]!));
      const found = plural(cells.length, 'value');
      throw badInput(
        `the row has ${found}; it needs ${expected.length}: ${listSome(expected, 10)}`,
      );
    }),
  );
}

/** A line has one kind of separator, so that a decimal comma is refused and not read as two numbers. */
function cellsOf(line: string): string[] {
  const separator = [';', ','].find((mark) => line.includes(mark)) ?? /\s+/;
  return line.split(separator).map((cell) => cell.trim().replace(/^"(.*)"$/, '$1'));
}

function columnsOf(names: readonly string[], header: readonly string[]): number[] {
  const unused: (string | undefined)[] = header.map((cell) => cell.toLowerCase());
  return names.map((name) => {
    const column = unused.indexOf(name.toLowerCase());
    if (column < 0)
      throw badInput(`the header has no column "${name}"; name every input, or remove the header`);
    unused[column] = undefined;
    return column;
  });
}
