import type { JobDescription } from '../../api/schemas.ts';
import { parseArray, type ArraySpec } from '../../model/array.ts';
import { at, badInput } from '../../model/errors.ts';
import type { Sweep, SweepRow } from '../../model/sweep.ts';
import { plural } from '../../model/words.ts';
import { commandOf } from '../attempts/command.ts';
import { filledShellText, mayRefuseValues } from '../attempts/shell-filling.ts';
import { taskAt, type NewSubmission } from '../store/records.ts';

/** The tasks that a request asks for, and their rows if it is a sweep. */
export function tasksAskedFor({ array, sweep }: Pick<JobDescription, 'array' | 'sweep'>): {
  array?: ArraySpec;
  rows?: SweepRow[];
} {
  const all = sweep ? `1-${sweep.rows.length}` : '';
  const range = sweep && (array ?? '%').startsWith('%') ? all + (array ?? '') : array;
  const spec = range === undefined ? undefined : at('array', () => parseArray(range));
  return { array: spec, rows: sweep && at('sweep', () => rowsOf(sweep, spec!.tasks)) };
}

/** Throws for a row that cannot be filled into the command. */
export function checkRows(submission: NewSubmission): void {
  const { command, needs, rows = [] } = submission;
  if (![...command, needs.setup ?? ''].some(mayRefuseValues)) return;
  for (const index of rows.keys()) {
    const task = taskAt(submission, index);
    at(`row ${task.task!} of the sweep`, () => {
      commandOf({ command, ...task });
      filledShellText(needs.setup ?? '', task);
    });
  }
}

function rowsOf({ columns, rows }: Sweep, tasks: readonly number[]): SweepRow[] {
  const repeated = columns.find((name, index) => columns.indexOf(name) !== index);
  if (repeated !== undefined) throw badInput(`two columns are named "${repeated}"`);
  return tasks.map((task) => {
    const cells = rows[task - 1];
    if (!cells) throw badInput(`it has no row ${task}; its rows are 1 to ${rows.length}`);
    if (cells.length !== columns.length)
      throw badInput(
        `row ${task} has ${plural(cells.length, 'cell')}, for ${plural(columns.length, 'column')}`,
      );
    return Object.fromEntries(columns.map((name, index) => [name, cells[index]!]));
  });
}
