/** `sacct` quotes nothing, so a bar or a line break in a user's text looks like the end of a cell or a row. */
import { badInput, located } from '../../model/errors.ts';
import { isFiller, wrongWidth, type RowVisitor, type Table } from '../table.ts';

const FREE_TEXT =
  /^(jobname|\w*comment|constraints|submitline|workdir|std(in|out|err)|extra|container|licenses)$/;

/** What the cells of other columns look like, which shows where the free text ends. */
const SHAPES: readonly (readonly [column: RegExp, cell: RegExp])[] = [
  [/^jobid(raw)?$/, /^\d\S*$/],
  [/^(submit|eligible|start|end)$/, /^(\d{9,}|\d+[-/.]\d+[-/.]\d.*|unknown|none|n\/a)$/i],
  [/^(elapsed|timelimit)$/, /^(\d[\d-]*:[\d:.]+|unlimited|partition_limit|invalid|)$/i],
  [/^(elapsedraw|ncpus|nnodes|(alloc|req)cpus)$/, /^\d[\d.]*[KM]?$/],
  [/tres$/, /^(.+=.+|)$/],
  [/^state$/, /^[A-Z_]{4,}( by \d+)?$/],
  [/^$/, /^$/],
];

/** Past these a row is taken to be damaged, which keeps the search for its columns short. */
const MOST_LINES = 100;
const MOST_STRAY_BARS = 200;

/** Visits each row, and puts its line in front of any error. */
export function forEachBarredRow(table: Table, visit: RowVisitor, onStrayLine: () => void): void {
  const lines = table.body.split('\n');
  const header = withLastBar(table.header, lines);
  const align = aligner(header);
  const endsInText = FREE_TEXT.test(header.at(-1)!);

  for (let index = 0; index < lines.length; index++) {
    const line = table.linesAbove + index + 1;
    let text = lines[index]!;
    const cells = cellsOf(text);
    if (isFiller(cells, header)) continue;
    try {
      let row = cells.length === header.length ? cells : align(text);
      for (
        let next = index + 1;
        !row && next < Math.min(lines.length, index + MOST_LINES);
        next++
      ) {
        // A line that is a whole row by itself does not continue a name from the line before.
        if (align(lines[next]!)) break;
        row = align((text += `\n${lines[next]!}`));
        if (row) index = next;
      }
      if (row) visit(row);
      else if (endsInText && cells.length === 1) onStrayLine();
      else throw wrongWidth(cells, header);
    } catch (error) {
      throw located(`line ${line}`, error);
    }
  }
}

function cellsOf(text: string): string[] {
  return text.split('|').map((cell) => cell.trim());
}

/** `sacct -p` ends each line with a bar, which a header shows and `--columns` does not. */
function withLastBar(header: readonly string[], lines: readonly string[]): readonly string[] {
  const whole = lines
    .slice(0, MOST_LINES)
    .map(cellsOf)
    .filter(({ length }) => length >= header.length);
  const hasLastBar = whole.every((cells) => cells.length > header.length && cells.at(-1) === '');
  return whole.length > 0 && hasLastBar ? [...header, ''] : header;
}

/** Gives a row's cells, with each stray bar put back in free text, or nothing if no way fits. */
function aligner(header: readonly string[]): (text: string) => string[] | undefined {
  const isFree = header.map((name) => FREE_TEXT.test(name));
  const shapes = header.map((name) => SHAPES.find(([column]) => column.test(name))?.[1] ?? /^.*$/);

  function fit(pieces: readonly string[], greedy: boolean): string[] | undefined {
    const deadEnds = new Set<string>();
    const from = (column: number, spare: number): string[] | undefined => {
      if (column === header.length) return spare === 0 ? [] : undefined;
      if (deadEnds.has(`${column} ${spare}`)) return undefined;
      const first = pieces.length - spare - (header.length - column);
      const most = isFree[column] ? spare : 0;
      for (let step = 0; step <= most; step++) {
        const bars = greedy ? most - step : step;
        const cell = pieces
          .slice(first, first + bars + 1)
          .join('|')
          .trim();
        const rest =
          (isFree[column] || shapes[column]!.test(cell)) && from(column + 1, spare - bars);
        if (rest) return [cell, ...rest];
      }
      deadEnds.add(`${column} ${spare}`);
      return undefined;
    };
    return from(0, pieces.length - header.length);
  }

  return (text) => {
    const pieces = text.split('|');
    const spare = pieces.length - header.length;
    if (spare < 0 || spare > MOST_STRAY_BARS) return undefined;
    const [early, late] = [fit(pieces, true), fit(pieces, false)];
    const unsure = header.find(
      (_, column) => !isFree[column] && early?.[column] !== late?.[column],
    );
    if (unsure === undefined) return early;
    throw badInput(
      `a name or comment has a bar in it, and hides which cell is "${unsure}"; have sacct print only one column of free text`,
    );
  };
}
