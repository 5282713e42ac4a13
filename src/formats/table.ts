import { CsvError, parse } from 'csv-parse/sync';
import { badInput } from '../model/errors.ts';

export interface Table {
  /** In lower case. */
  readonly header: readonly string[];
  readonly delimiter: string;
  /** Calls `visit` with each row that is not blank, and its line in the file. */
  forEachRow(visit: (cells: readonly string[], line: number) => void): void;
}

const DELIMITERS = [',', ';', '\t', '|'];

/** How many lines of titles and notes may stand above the header. */
const MAX_PREAMBLE = 50;

/**
 * Finds delimited text by its header: the first line that has `column` as a cell. Whatever splits that
 * line is the delimiter, so nothing is guessed from the data.
 */
export function findTable(text: string, column: string): Table | undefined {
  for (const [index, line] of text.split('\n', MAX_PREAMBLE).entries()) {
    if (!line.toLowerCase().includes(column)) continue;
    for (const delimiter of DELIMITERS) {
      const header = line.split(delimiter).map(headerName);
      if (header.includes(column)) return tableBelow(text, index + 1, header, delimiter);
    }
  }
  return undefined;
}

function headerName(cell: string): string {
  return cell
    .trim()
    .replace(/^"(.*)"$/, '$1')
    .trim()
    .toLowerCase();
}

function tableBelow(text: string, headerLine: number, header: string[], delimiter: string): Table {
  const body = text.split('\n').slice(headerLine).join('\n');
  return {
    header,
    delimiter,
    forEachRow(visit) {
      let line = headerLine + 1;
      for (const cells of records(body, delimiter, headerLine)) {
        const trimmed = cells.map((cell) => cell.trim());
        if (trimmed.some(Boolean) && !trimmed[0]?.startsWith('# ')) visit(trimmed, line);
        line++;
        for (const cell of cells) if (cell.includes('\n')) line += cell.split('\n').length - 1;
      }
    },
  };
}

function records(body: string, delimiter: string, linesAbove: number): string[][] {
  try {
    return parse(body, {
      delimiter,
      relax_column_count: true,
      relax_quotes: true,
      ltrim: delimiter !== '\t',
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const row = linesAbove + Number(error.records) + 1;
    throw badInput(`line ${row}: a quotation mark is opened and never closed`);
  }
}
