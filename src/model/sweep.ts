/** A sweep is an array with a task for each row of a table. */

export interface Sweep {
  columns: string[];
  rows: string[][];
}

/** One task's values, by column. */
export type SweepRow = Readonly<Record<string, string>>;

/** `${name}` belongs to a shell. */
export const PLACEHOLDER = /(?<!\$)\{([^{}\n]+)\}/g;

/** What a task's placeholders are filled from. */
export interface TaskValues {
  readonly task: number | null;
  readonly row?: SweepRow | null;
}

/** What `{name}` stands for, if anything. A column named `task` takes the place of the task's number. */
export function valueNamed(name: string, { task, row }: TaskValues): string | undefined {
  if (row && Object.hasOwn(row, name)) return row[name];
  return name === 'task' && task !== null ? String(task) : undefined;
}

/** Fills in `{task}` and each `{column}`. Other braces are left, and a value is not read again. */
export function filled(text: string, values: TaskValues): string {
  return text.replace(PLACEHOLDER, (whole, name: string) => valueNamed(name, values) ?? whole);
}
