import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import { gridlark, medianRuns, printTable, scratch, times, whole } from './support.js';

const JOBS = 300_000;
const COPIES = 10;

/** A generated workload under `easy`, and then ten of it end to end: more jobs at the same load. It needs no data. */
export default function scale() {
  const out = join(scratch, 'scale');
  gridlark('generate', '--jobs', String(JOBS), '--out', out);
  const [once, tenfold] = [join(out, 'workload.csv'), join(out, 'tenfold.csv')];
  writeRepeated(tenfold, parse(readFileSync(once), { columns: true }));

  const flags = ['--grid', join(out, 'grid.yaml'), '--policy', 'easy', '--out', out, '--json'];
  const runs = medianRuns([once, tenfold].map((log) => () => gridlark('simulate', log, ...flags)));
  printTable(
    ['Jobs', 'Utilisation', 'Seconds', 'Peak MB', 'Time', 'Memory'],
    runs.map(({ stdout, seconds, megabytes }) => {
      const { jobs, utilisation } = JSON.parse(stdout);
      return [
        whole(jobs),
        `${(100 * utilisation).toFixed(1)}%`,
        seconds.toFixed(1),
        whole(megabytes),
        times(seconds / runs[0].seconds),
        times(megabytes / runs[0].megabytes),
      ];
    }),
  );
}

function writeRepeated(path, rows) {
  const span = Number(rows.at(-1).submit);
  writeFileSync(path, stringify([Object.keys(rows[0])]));
  for (let copy = 0; copy < COPIES; copy++) {
    const later = rows.map((row) => ({
      ...row,
      id: Number(row.id) + copy * rows.length,
      submit: Number(row.submit) + copy * span,
    }));
    appendFileSync(path, stringify(later));
  }
}
