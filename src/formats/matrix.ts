/** A table of how long each task takes on each machine. */
import type { Problem } from '../methods/assignment/problem.ts';
import { badInput, located } from '../model/errors.ts';
import { parseNumber } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { numberNormaliser } from './decimal-mark.ts';
import { readFileAs, requireCleanText } from './text.ts';

interface Row {
  readonly line: number;
  readonly cells: readonly string[];
}

/** Far past any real time, and small enough that sums of times stay finite. */
const LONGEST = 1e100;

export function readMatrix(path: string): Problem {
  return readFileAs(path, parseMatrix, { exact: true });
}

/** A size line and then one time a line, or one row a task with or without the size line. */
export function parseMatrix(text: string): Problem {
  requireCleanText(text);
  const rows = rowsOf(text);
  if (rows.length === 0) throw badInput('the file holds no times');
  const size = statedSize(rows);
  const body = size ? rows.slice(1) : rows;
  const commaInCells = text.includes(',') && body.some((row) => row.cells.join('').includes(','));
  const load = timesIn(body, !commaInCells && !text.includes(';'));

  const { line, cells } = body[0]!;
  const uneven = body.find((row) => row.cells.length !== cells.length);
  if (uneven) {
    throw badInput(
      `line ${uneven.line}: it has ${plural(uneven.cells.length, 'time')} where line ${line} has ${cells.length}; give one time a line, or one row a task`,
    );
  }
  if (!size && cells.length === 1) {
    throw badInput(
      `line ${line}: one time a line does not show how many machines there are; put a line "TASKS MACHINES" first`,
    );
  }
  const { tasks, machines } = size ?? { tasks: body.length, machines: cells.length };
  if (load.length !== tasks * machines || ![1, machines].includes(cells.length)) {
    throw badInput(
      `line ${rows[0]!.line}: the size is ${plural(tasks, 'task')} by ${plural(machines, 'machine')}, but ${plural(body.length, 'line')} of ${plural(cells.length, 'time')} came after it; mend the size, or see if the file was cut short`,
    );
  }
  for (let task = 0; task < tasks; task++) {
    const first = task * machines;
    if (load.slice(first, first + machines).some(Number.isFinite)) continue;
    throw badInput(
      `line ${body[first / cells.length]!.line}: this task can run nowhere; give it a finite time`,
    );
  }
  return { tasks, machines, load };
}

function rowsOf(text: string): Row[] {
  const rows: Row[] = [];
  text.split('\n').forEach((line, index) => {
    // A comment needs its space, or a row that began with a spreadsheet's #N/A would vanish.
    if (!/^[\s,;]*(#+\s|#*$)/.test(line))
      rows.push({ line: index + 1, cells: cellsOf(line.trim()) });
  });
  return rows;
}

/** A comma separates only if nothing else does, since it may be a decimal mark. */
function cellsOf(line: string): string[] {
  if (!/[\s,;"]/.test(line)) return [line];
  const separator = line.includes(';') ? ';' : /[^,\s]\s+[^,\s]/.test(line) ? /\s+/ : ',';
  const cells = line.split(separator).map((cell) => cell.trim().replace(/^"(.*)"$/, '$1'));
  // Spreadsheets pad a short row, such as the size line, with empty cells.
  while (cells.at(-1) === '') cells.pop();
  return cells;
}

/** What the first row says, if it is a size line and not a task. */
function statedSize(rows: readonly Row[]): { tasks: number; machines: number } | undefined {
  const { line, cells } = rows[0]!;
  const isWhole = (cell: string) => /^-?\d+$/.test(cell);
  if (![2, 3].includes(cells.length) || !cells.every(isWhole)) return undefined;
  const [tasks, machines] = cells.map(Number) as [number, number];
  const next = rows[1];
  if (!next) {
    throw badInput(
      `line ${line}: this looks like a size line, but no times follow; if it is a task, put a line "1 ${cells.length}${cells.length === 2 ? ' 0' : ''}" first`,
    );
  }
  if (next.cells.length !== cells.length) return { tasks, machines };
  if (machines !== cells.length) return undefined;

  // It is as wide as the rows below it, and names their width.
  const fitsBelow = tasks === rows.length - 1;
  const unlikeTheRest = rows.slice(1).every((row) => !row.cells.some(isWhole));
  if (!fitsBelow && !unlikeTheRest) return undefined;
  const sizeLine = (count: number) => `"${count} ${machines}${machines === 2 ? ' 0' : ''}"`;
  throw badInput(
    `line ${line}: this could be the size or a task; if it is the size, write it as ${sizeLine(tasks)}, and if not, put a line ${sizeLine(rows.length)} first`,
  );
}

function timesIn(rows: readonly Row[], pointIsUsual: boolean): number[] {
  const normalise = numberNormaliser(() => rows.flatMap((row) => row.cells), pointIsUsual);
  const times: number[] = [];
  for (const { line, cells } of rows) {
    try {
      for (const cell of cells) times.push(parseTime(normalise(cell)));
    } catch (error) {
      throw located(`line ${line}`, error);
    }
  }
  return times;
}

function parseTime(text: string): number {
  if (!/^[-+.\d]/.test(text)) {
    if (/^inf(inity)?$/i.test(text)) return Infinity;
    throw badInput(
      `${text ? `"${text.slice(0, 40)}" is not a time` : 'a cell is empty'}; give only numbers, or inf where a task cannot run, and start a title or header with "# "`,
    );
  }
  const time = parseNumber(text);
  if (time < 0) throw badInput(`"${text}" is negative; write inf where a task cannot run`);
  if (time > LONGEST) throw badInput(`"${text}" is too large; write inf where a task cannot run`);
  return time;
}
