import type { JobDescription, QuoteRequest } from '../../api/schemas.ts';
import { readSweep } from '../../formats/sweep-file.ts';
import { badInput } from '../../model/errors.ts';
import { PLACEHOLDER, type Sweep } from '../../model/sweep.ts';
import { listSome } from '../../model/words.ts';
import { complain } from '../output/print.ts';

type Fillable = Partial<
  Pick<JobDescription, 'command' | 'name' | 'inputs' | 'outputs' | 'env' | 'setup'>
>;

/** Adds the sweep in a file to a job. A misspelt column would run every task with the wrong word, so it is refused. */
export function withSweep<Job extends Fillable & Pick<QuoteRequest, 'sweep'>>(
  job: Job,
  path: string,
): Job {
  const { command = [], name = '', inputs = [], outputs = [], env = {}, setup = '' } = job;
  const texts = [...command, name, ...inputs, ...outputs, ...Object.values(env), setup];
  const used = new Set(
    texts.flatMap((text) => Array.from(text.matchAll(PLACEHOLDER), ([, word]) => word!)),
  );
  const sweep = readSweep(path, [...used]);
  const { columns } = sweep;
  const known = `its columns are ${listSome(columns, 20)}`;
  // Other braces belong to awk, Python or JSON.
  const unknown = [...used].filter(
    (word) => /^[\p{L}_][\p{L}\p{N}_-]*$/u.test(word) && word !== 'task' && !columns.includes(word),
  );
  if (unknown.length > 0 && !columns.some((column) => used.has(column)))
    throw badInput(`${path} has no column "${unknown[0]!}"; ${known}`);
  for (const word of unknown) {
    if (columns.some((column) => !used.has(column)))
      complain(`{${word}} is left as it is, since ${path} has no such column; ${known}`);
  }
  for (const doubt of doubtsAbout(sweep, used)) complain(`${path}: ${doubt}`);
  return { ...job, sweep };
}

/** A sheet may have a row of units or of totals, which cannot be told from a run for certain. */
function doubtsAbout({ columns, rows }: Sweep, used: ReadonlySet<string>): string[] {
  const doubts = columns.flatMap((column, index) => {
    const empty = used.has(column) ? [...rows.keys()].filter((row) => !rows[row]![index]) : [];
    const tasks = listSome(empty.map((row) => String(row + 1)));
    return empty.length > 0 ? [`{${column}} is empty for task ${tasks}`] : [];
  });
  const label = rows.at(-1)!.find(Boolean)!;
  const isSummary = /^((grand )?totals?|sum):?$/i.test(label);
  return isSummary ? [...doubts, `its last row, "${label}", is run as a task too`] : doubts;
}
