import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { dataPath, gridlark, printTable, scratch } from './support.js';

const TASK_RANGES = { hi: 3000, lo: 100 };
const MACHINE_RANGES = { hi: 1000, lo: 10 };

/** The default planner with `--time 10s`, on the matrices of Braun et al. and on larger ones like them. */
export default function plan() {
  const published = parse(readFileSync(dataPath('etc', 'results.csv')), { columns: true });
  report(
    published.map(({ instance, best_known }) => ({
      name: instance,
      path: dataPath('etc', instance),
      bestKnown: Number(best_known),
    })),
  );
  console.log();
  const generator = xoroshiro128plus(1);
  generator.jump();
  report(
    published.map(({ instance }) => {
      const kind = instance.slice(2, 8);
      const path = join(scratch, kind);
      writeFileSync(path, rangeMatrix(1024, 32, kind, generator));
      return { name: `${kind}, 1,024 x 32`, path };
    }),
  );
}

function report(matrices) {
  const results = matrices.map((matrix) => {
    const { stdout, seconds } = gridlark('plan', matrix.path, '--time', '10s', '--json');
    return { ...matrix, ...JSON.parse(stdout), seconds };
  });
  const references = Object.entries({
    lowerBound: 'Above the bound',
    bestKnown: 'Above the best known',
  }).filter(([key]) => key in results[0]);
  const above = (some) =>
    references.map(([key]) => {
      const total = some.reduce((sum, result) => sum + result.makespan / result[key] - 1, 0);
      return `${((100 * total) / some.length).toFixed(3)}%`;
    });
  const time = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 7 });
  printTable(
    ['Matrix', 'Makespan', 'Lower bound', ...references.map(([, title]) => title), 'Seconds'],
    [
      ...results.map((result) => [
        result.name,
        time(result.makespan),
        time(result.lowerBound),
        ...above([result]),
        result.seconds.toFixed(1),
      ]),
      ['Mean', '', '', ...above(results), ''],
    ],
  );
}

/**
 * The range method of Braun et al. A kind such as `s_hilo` gives the consistency (c sorts every row,
 * s its even columns, i none), then how much the tasks and the machines differ.
 */
export function rangeMatrix(tasks, machines, kind, generator) {
  const upTo = (most) => 1 + (most - 1) * uniformFloat64(generator);
  const isSorted = (machine) => kind[0] === 'c' || (kind[0] === 's' && machine % 2 === 0);
  const rows = Array.from({ length: tasks }, () => {
    const size = upTo(TASK_RANGES[kind.slice(2, 4)]);
    const row = Array.from({ length: machines }, () => size * upTo(MACHINE_RANGES[kind.slice(4)]));
    const sorted = row.filter((_, machine) => isSorted(machine)).sort((a, b) => a - b);
    return row.map((time, machine) => (isSorted(machine) ? sorted.shift() : time));
  });
  return [`${tasks} ${machines}`, ...rows.flat().map((time) => time.toFixed(6)), ''].join('\n');
}
