import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { describe } from 'vitest';

const DATA = process.env.GRIDLARK_DATA;

/** A suite that needs public logs and other tools' answers, which are not part of the project. */
export function describeWithData(name, suite) {
  if (!DATA) process.stderr.write(`Skipping "${name}": set GRIDLARK_DATA to the reference data.\n`);
  describe.skipIf(!DATA)(name, suite);
}

export const dataPath = (...names) => join(DATA, ...names);

export function readCsv(path) {
  const bytes = readFileSync(path);
  return parse(path.endsWith('.gz') ? gunzipSync(bytes) : bytes, { columns: true });
}
