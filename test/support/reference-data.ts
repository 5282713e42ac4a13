import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { describe } from 'vitest';
import { skipSlowSuite } from './needs.ts';

const DATA = process.env.GRIDLARK_DATA;

/** A slow suite that needs public logs and other tools' answers, which are not part of the project. */
export function describeWithData(name, suite) {
  if (DATA) describe(name, { tags: 'slow' }, suite);
  else skipSlowSuite(name, 'set GRIDLARK_DATA to the reference data', suite);
}

export const dataPath = (...names) => join(DATA, ...names);

export function readCsv(path) {
  const bytes = readFileSync(path);
  return parse(path.endsWith('.gz') ? gunzipSync(bytes) : bytes, { columns: true });
}
