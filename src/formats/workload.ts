import { badInput } from '../model/errors.ts';
import type { Workload } from '../model/workload.ts';
import { looksLikeSwf, parseSwf } from './swf.ts';
import { findTable } from './table.ts';
import { readFileAs } from './text.ts';
import { parseWorkloadCsv } from './workload-csv.ts';

/** Reads an SWF or CSV log, plain or gzipped. The content decides the format, not the name. */
export function readWorkload(path: string): Workload {
  return readFileAs(path, parseWorkload);
}

export function parseWorkload(text: string): Workload {
  if (looksLikeSwf(text)) return parseSwf(text);
  const table = findTable(text, 'runtime');
  if (table) return parseWorkloadCsv(table);
  const [firstLine] = text.trim().split('\n', 1);
  if (!firstLine) throw badInput('the file is empty');
  throw badInput(
    `this is neither SWF nor CSV with a "runtime" column in its header; it begins ${JSON.stringify(firstLine.slice(0, 80))}`,
  );
}
