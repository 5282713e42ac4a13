/** Reads a sweep: a header, and a row for each task. Values stay text. */
import type { Sweep } from '../model/sweep.ts';
import { MAX_ARRAY_TASKS } from '../model/array.ts';
import { badInput } from '../model/errors.ts';
import { plural } from '../model/words.ts';
import { forEachRow, findTable, firstTable, headerCells, wrongWidth } from './table.ts';
import { readFileAs, requireCleanText } from './text.ts';

/** @param wanted the names in the job's placeholders. They find a header below a title, in any case. */
export function readSweep(path: string, wanted: readonly string[]): Sweep {
  if (/\.(xlsx?|ods|numbers)$/i.test(path))
    throw badInput(`${path}: this is a workbook; save the sheet as CSV`);
  return readFileAs(path, (text) => parseSweep(text, wanted), { exact: true });
}

export function parseSweep(text: string, wanted: readonly string[]): Sweep {
  requireCleanText(text);
  const table = findTable(text, ...wanted.map((name) => name.toLowerCase())) ?? firstTable(text);
  if (!table) throw badInput('the file is empty; it needs a header, and a row for each task');
  const headerLine = text.split('\n', table.linesAbove).at(-1)!;
  // NumPy writes a header as a comment.
  const names = headerCells(headerLine.replace(/^# ?(?=\w)/, ''), table.delimiter);
  // A column with no name is a data frame's index, or a spreadsheet's margin.
  const kept = [...names.keys()].filter((index) => names[index] !== '');
  const columns = kept.map((index) => names[index]!);
  const repeated = columns.find((name, index) => columns.indexOf(name) !== index);
  if (repeated !== undefined) throw badInput(`two columns are named "${repeated}"; rename one`);
  const rows: string[][] = [];
  const header = names.map((name) => name.toLowerCase());
  forEachRow({ ...table, header, holdsFreeText: true }, (cells) => {
    if (cells.length <= kept.at(-1)!) throw wrongWidth(cells, columns);
    if (rows.push(kept.map((index) => cells[index]!)) > MAX_ARRAY_TASKS)
      throw badInput(`a sweep may have at most ${plural(MAX_ARRAY_TASKS, 'row')}; split the file`);
  });
  if (rows.length === 0) throw badInput('it has a header and no rows');
  return { columns, rows };
}
