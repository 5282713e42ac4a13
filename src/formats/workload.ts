import { badInput } from '../model/errors.ts';
import { plural } from '../model/words.ts';
import type { Workload } from '../model/workload.ts';
import { parseSacct, SACCT_COMMAND, SACCT_MARKS } from './sacct.ts';
import { looksLikeSwf, parseSwf } from './swf.ts';
import { findTable, namedTable } from './table.ts';
import { readFileAs } from './text.ts';
import { parseWorkloadCsv } from './workload-csv.ts';

/** Just under the longest string that Node can hold. */
export const MAX_LOG_BYTES = 500 * 2 ** 20;
const MAX_LINE = 1_000_000;

export interface ReadOptions {
  /** The columns of a file that has no header, by our names or by `sacct`'s. */
  readonly columns?: readonly string[];
  /** Takes each partition of an SWF log for the site where its jobs were submitted. */
  readonly partitionsAsSites?: boolean;
}

/** Reads SWF, CSV or Slurm's accounting, plain or gzipped. The content decides the format, not the name. */
export function readWorkload(path: string, options?: ReadOptions): Workload {
  return readFileAs(path, (text) => parseWorkload(text, options), { maxBytes: MAX_LOG_BYTES });
}

export function parseWorkload(
  text: string,
  { columns, partitionsAsSites }: ReadOptions = {},
): Workload {
  requireShortLines(text);
  if (!columns && looksLikeSwf(text)) return parseSwf(text, partitionsAsSites);
  // A list that was given to sacct may have widths, as in JobName%30.
  const table = columns
    ? namedTable(
        text,
        columns.map((name) => name.replace(/%-?\d+$/, '')),
      )
    : (findTable(text, 'runtime') ?? findTable(text, ...SACCT_MARKS));
  if (!table) throw badInput(whyUnknown(text));
  if (partitionsAsSites) throw badInput('only the partitions of an SWF log can stand as sites');
  return table.header.includes('runtime') ? parseWorkloadCsv(table) : parseSacct(table);
}

function requireShortLines(text: string): void {
  for (let start = 0; text.length - start > MAX_LINE;) {
    const end = text.lastIndexOf('\n', start + MAX_LINE);
    if (end < start) {
      const line = text.slice(0, start).split('\n').length;
      throw badInput(
        `line ${line}: a line of a log may have at most ${plural(MAX_LINE, 'character')}`,
      );
    }
    start = end + 1;
  }
}

function whyUnknown(text: string): string {
  const [firstLine] = text.trim().split('\n', 1);
  if (!firstLine) return 'the file is empty';
  if (/^ *JobID(Raw)? |^-{4,}( -{4,})+ *$/im.test(text.slice(0, 10_000)))
    return `this is sacct's table for the screen, which cuts values short; run: ${SACCT_COMMAND}`;
  const begins = `it begins ${JSON.stringify(firstLine.slice(0, 80))}`;
  if (firstLine.split('|').length > 3)
    return `this has no header that names Slurm's columns (${begins}); name them with --columns, or run: ${SACCT_COMMAND}`;
  return `this is neither SWF nor CSV with a "runtime" column in its header, nor Slurm's accounting; ${begins}; head the column of run times "runtime" or, if there is no header, use --columns`;
}
