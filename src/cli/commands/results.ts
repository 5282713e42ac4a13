import { Option, type Command } from 'commander';
import { stringify } from 'csv-stringify/sync';
import { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { formatSeconds, SECOND_MS } from '../../model/units.ts';
import { withExample } from '../flags/readers.ts';
import { print, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

const PAGE_JOBS = 5000;

export function define(command: Command): void {
  command
    .description("give a sweep's table back, with each row's state, time and place")
    .argument('<id>', 'a sweep, or any other array')
    .addOption(new Option('--csv', 'print CSV, for a spreadsheet').conflicts('json'))
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'results 12', 'results 12 --csv > results.csv');
}

async function run(id: string, flags: { csv?: boolean; json?: boolean }): Promise<void> {
  const results = await resultsOf(id);
  if (flags.json) {
    printJson(results);
    return;
  }
  const columns = Object.keys(results[0]?.row ?? {});
  const added = (name: string) => (columns.includes(name) ? `gridlark_${name}` : name);
  if (!flags.csv) {
    printTable([
      ['ID', ...columns, 'STATE', 'TIME', 'PLACE', 'REASON'],
      ...results.map(({ id, row, state, seconds, site, pool, reason }) => [
        ...[id, ...Object.values(row).map((value) => value || null), state],
        ...[
          seconds === null ? null : formatSeconds(seconds),
          site && `${site}/${pool ?? ''}`,
          reason,
        ],
      ]),
    ]);
    return;
  }
  const own = ['task', 'state', 'exitCode', 'seconds', 'site', 'pool', 'reason'] as const;
  const rows = results.map((result) => [
    ...Object.values(result.row),
    ...own.map((name) => result[name]),
  ]);
  const header = [
    ...columns,
    ...own.map((name) => added(name === 'exitCode' ? 'exit_code' : name)),
  ];
  print([header, ...rows].map((cells) => cells.map(csvCell).join()).join('\n'));
}

/** A number stays one, though it begins with a sign. Any other text that a spreadsheet would run is defused. */
function csvCell(value: string | number | null): string {
  const text = String(value ?? '');
  const isNumber = /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(text);
  return isNumber || text === ''
    ? text
    : stringify([[text]], { escape_formulas: true, eof: false });
}

async function resultsOf(id: string) {
  const client = new Client();
  const results: ReturnType<typeof resultOf>[] = [];
  for (;;) {
    const page = await client.jobs({ id, after: results.at(-1)?.id, limit: PAGE_JOBS });
    results.push(...page.map(resultOf));
    if (page.length < PAGE_JOBS) return results;
  }
}

function resultOf(job: JobStatus) {
  const { id, row, name, state, exitCode, site, pool, reason, startedAt, finishedAt, usage } = job;
  const endMs = finishedAt ? Date.parse(finishedAt) : Date.now();
  const seconds = startedAt ? (endMs - Date.parse(startedAt)) / SECOND_MS : null;
  const task = id.includes('.') ? Number(id.split('.')[1]) : null;
  return { id, task, name, row: row ?? {}, state, exitCode, seconds, site, pool, reason, usage };
}
