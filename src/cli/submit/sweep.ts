import type { JobDescription, QuoteRequest } from '../../api/schemas.ts';
import { readSweep } from '../../formats/sweep-file.ts';
import { badInput } from '../../model/errors.ts';
import { PLACEHOLDER, type Sweep } from '../../model/sweep.ts';
import { listSome } from '../../model/words.ts';
import { complain } from '../output/print.ts';

type Fillable = Partial<
  Pick<JobDescription, 'command' | 'name' | 'inputs' | 'outputs' | 'env' | 'setup'> &
    Pick<QuoteRequest, 'sweep' | 'script'>
>;

/** Other braces belong to awk, Python or JSON. */
const LIKE_A_COLUMN = /^[\p{L}_][\p{L}\p{N}_ -]*$/u;

/** Adds the sweep in a file to a job. A misspelt column would run every task with the wrong word, so it is refused. */
export function withSweep<Job extends Fillable>(asWritten: Job, path: string): Job {
  const sweep = readSweep(path, [...placeholdersOf(asWritten)]);
  const { columns } = sweep;
  const job = withPlaceholders(asWritten, (word) =>
    columns.includes(word)
      ? word
      : (columns.find((column) => column.toLowerCase() === word.toLowerCase()) ?? word),
  );
  const used = placeholdersOf(job);
  const known = `its columns are ${listSome(columns, 20)}`;
  const unknown = [...used].filter(
    (word) => LIKE_A_COLUMN.test(word) && word !== 'task' && !columns.includes(word),
  );
  if (unknown.length > 0 && !columns.some((column) => used.has(column)))
    throw badInput(`${path} has no column "${unknown[0]!}"; ${known}`);
  if (columns.some((column) => !used.has(column)))
    for (const word of unknown)
      complain(`{${word}} is left as it is, since ${path} has no such column; ${known}`);
  const lines = job.script?.text.replace(/^\s*#.*/gm, '') ?? '';
  const inScript = new Set(Array.from(lines.matchAll(PLACEHOLDER), ([, word]) => word));
  for (const column of columns.filter((each) => inScript.has(each)))
    complain(
      `{${column}} is not filled into the script's text; pass it as an argument, or with --env`,
    );
  for (const doubt of doubtsAbout(sweep, used)) complain(`${path}: ${doubt}`);
  return { ...job, sweep };
}

function placeholdersOf(job: Fillable): Set<string> {
  const words = new Set<string>();
  withPlaceholders(job, (word) => (words.add(word), word));
  return words;
}

/** The job, with each placeholder renamed wherever a value would be filled in. */
function withPlaceholders<Job extends Fillable>(job: Job, renamed: (word: string) => string): Job {
  const inText = (text: string) =>
    text.replace(PLACEHOLDER, (_, word: string) => `{${renamed(word)}}`);
  const result: Fillable = { ...job };
  for (const key of ['command', 'inputs', 'outputs'] as const)
    result[key] &&= result[key].map(inText);
  for (const key of ['name', 'setup'] as const) result[key] &&= inText(result[key]);
  if (job.script) {
    const { stdout, stderr } = job.script;
    result.script = {
      ...job.script,
      stdout: stdout && inText(stdout),
      stderr: stderr && inText(stderr),
    };
  }
  result.env &&= Object.fromEntries(
    Object.entries(result.env).map(([name, value]) => [name, inText(value)]),
  );
  return result as Job;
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
