import { CsvError, parse } from 'csv-parse/sync';
import { badInput, GridlarkError, located } from '../model/errors.ts';
import { plural } from '../model/words.ts';
import { forEachLine } from './lines.ts';

/** Delimited text. */
export interface Table {
  /** In lower case. */
  readonly header: readonly string[];
  readonly delimiter: string;
  /** The text below the header. */
  readonly body: string;
  readonly linesAbove: number;
  readonly hasQuotedHeader?: boolean;
  /** Cells may hold any text: quoted ones keep their spaces, and a full row is no comment. */
  readonly holdsFreeText?: boolean;
}

export type RowVisitor = (cells: readonly string[]) => void;

/** A comma comes last, since it may also be a decimal mark. */
const DELIMITERS = ['|', '\t', ';', ','];

/** How many lines of titles and notes may stand above the header. */
const MAX_PREAMBLE = 50;

/**
 * Finds a table by its header: the first line that has one of `columns` as a cell. Whatever splits that
 * line into most cells is the delimiter, so nothing is guessed from the data.
 */
export function findTable(text: string, ...columns: string[]): Table | undefined {
  let offset = 0;
  for (const [index, line] of text.split('\n', MAX_PREAMBLE).entries()) {
    offset += line.length + 1;
    const [best] = DELIMITERS.toReversed()
      .map((delimiter) => ({ delimiter, header: line.split(delimiter).map(headerName) }))
      .filter(({ header }) => columns.some((column) => header.includes(column)))
      .sort((a, b) => b.header.length - a.header.length);
    if (!best) continue;
    const hasQuotedHeader = line.includes('"');
    return { ...best, body: text.slice(offset), linesAbove: index + 1, hasQuotedHeader };
  }
  return undefined;
}

/** The table whose header is the first line that is not empty, a comment or a spreadsheet's note of its delimiter. */
export function firstTable(text: string): Table | undefined {
  const lines = text.split('\n', MAX_PREAMBLE);
  const index = lines.findIndex((line) => !/^([\s,;|]*|\s*#.*|"?sep=."?)$/.test(line));
  if (index < 0) return undefined;
  const [best] = DELIMITERS.toReversed()
    .map((delimiter) => ({
      delimiter,
      header: headerCells(lines[index]!, delimiter).map(headerName),
    }))
    .sort((a, b) => b.header.length - a.header.length);
  const above = lines.slice(0, index + 1).join('\n');
  return { ...best!, body: text.slice(above.length + 1), linesAbove: index + 1 };
}

/** A header's names as they are written. */
export function headerCells(line: string, delimiter: string): string[] {
  const cells: string[] = [];
  forEachQuotedRecord({ header: [], delimiter, body: line, linesAbove: 0 }, (record) =>
    cells.push(...record.map((cell) => cell.trim())),
  );
  return cells;
}

/** A table with no header, whose columns the user has named. */
export function namedTable(text: string, columns: readonly string[]): Table {
  const row = /^[ \t]*[^\s#].*/m.exec(text)?.[0] ?? '';
  const delimiter =
    DELIMITERS.find((mark) => row.split(mark).length >= Math.max(2, columns.length)) ??
    DELIMITERS.find((mark) => row.includes(mark)) ??
    ',';
  return { header: columns.map(headerName), delimiter, body: text, linesAbove: 0 };
}

function headerName(cell: string): string {
  return cell
    .trim()
    .replace(/^"(.*)"$/, '$1')
    .trim()
    .toLowerCase();
}

/** Whether the row holds nothing: it is empty, a comment, or the header again, as in files that were joined. */
export function isFiller(
  cells: readonly string[],
  header: readonly string[],
  holdsFreeText = false,
): boolean {
  return (
    !cells.some(Boolean) ||
    (cells[0]!.startsWith('# ') &&
      !(holdsFreeText && cells.slice(header.length - 1 || 1).some(Boolean))) ||
    header.every((name, index) => name === (cells[index] ?? '').toLowerCase())
  );
}

export function wrongWidth(cells: readonly string[], header: readonly string[]): Error {
  return badInput(
    `the row has ${plural(cells.length, 'cell')}, for ${plural(header.length, 'column')}`,
  );
}

/** Visits each row of CSV, and puts its line in front of any error. */
export function forEachRow(table: Table, visit: RowVisitor): void {
  const { header, delimiter, body, linesAbove, holdsFreeText } = table;
  const take = (record: readonly string[], line: number) => {
    const cells = holdsFreeText ? record : record.map((cell) => cell.trim());
    if (isFiller(cells, header, holdsFreeText)) return;
    try {
      if (cells.length > header.length && cells.slice(header.length).some(Boolean))
        throw wrongWidth(cells, header);
      visit(cells);
    } catch (error) {
      throw located(`line ${linesAbove + line}`, error);
    }
  };
  // With no quotation marks there is nothing to parse, and a split is several times quicker.
  if (holdsFreeText || body.includes('"')) forEachQuotedRecord(table, take);
  else forEachLine(body, (line, number) => take(line.split(delimiter), number));
}

/** Holds one record at a time, as there may be millions. */
function forEachQuotedRecord(
  { delimiter, body, linesAbove, holdsFreeText }: Table,
  take: (record: readonly string[], line: number) => void,
): void {
  let lastLine = 0;
  try {
    parse(body, {
      delimiter,
      relax_column_count: true,
      relax_quotes: true,
      skip_empty_lines: true,
      ltrim: delimiter !== '\t',
      cast: holdsFreeText && ((cell, { quoting }) => (quoting ? cell : cell.trim())),
      on_record(record, { lines }) {
        lastLine = lines;
        take(record, lines - record.join('').split('\n').length + 1);
        return null;
      },
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const opening = body.split('\n').findIndex((line, index) => index >= lastLine && line.trim());
    throw badInput(`line ${linesAbove + opening + 1}: a quotation mark is opened and never closed`);
  }
}

/** Every cell of these columns, as evidence of how the file writes its numbers or dates. */
export function cellsIn(table: Table, ...columns: string[]): string[] {
  const positions = columns.map((name) => table.header.indexOf(name));
  const found: string[] = [];
  try {
    forEachRow(table, (cells) => found.push(...positions.flatMap((index) => cells[index] ?? [])));
  } catch (error) {
    // A bad row is reported when its own turn comes.
    if (!(error instanceof GridlarkError)) throw error;
  }
  return found;
}

/** The cells of one row after another, by their columns' names. */
export class Row<Column extends string = string> {
  cells: readonly string[] = [];
  private readonly positions: ReadonlyMap<string, number>;

  constructor({ header }: Table) {
    this.positions = new Map(header.map((name, position) => [name, position]));
  }

  has(column: Column): boolean {
    return this.positions.has(column);
  }

  text(column: Column): string | undefined {
    const position = this.positions.get(column);
    return position === undefined ? undefined : this.cells[position] || undefined;
  }

  /** Nothing for an empty cell. An error names the column. */
  value<T>(column: Column, parse: (text: string) => T): T | undefined {
    const text = this.text(column);
    if (text === undefined) return undefined;
    try {
      return this.parseCell(text, parse);
    } catch (error) {
      throw located(column, error);
    }
  }

  protected parseCell<T>(text: string, parse: (text: string) => T): T | undefined {
    return parse(text);
  }
}
