import type { Command } from 'commander';
import type { Paper } from '../../experiments/experiment.ts';
import { PAPERS } from '../../experiments/papers.ts';
import { writeSummary } from '../../formats/results.ts';
import { readWorkload } from '../../formats/workload.ts';
import { badInput } from '../../model/errors.ts';
import type { Findings } from '../../model/findings.ts';
import { makeOutDirectory } from '../output/directory.ts';
import { withExample } from '../flags/readers.ts';
import { figure, print, printJson } from '../output/print.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { printTable } from '../output/table.ts';

export function define(command: Command): void {
  command
    .description("run a paper's experiments, and show its figures beside ours")
    .argument(
      '[paper]',
      `${PAPERS.map(({ id, policy }) => `${id} or ${policy}`).join('; ')} (default: all)`,
    )
    .option('--log <file>', 'the NASA iPSC/860 log, which the experiments of fcm-ga need')
    .option('--out <dir>', 'write summary.json and report.html there')
    .option('--json', 'print JSON')
    .action(run);
  withReportFlag(command);
  withExample(command, 'reproduce fuzzy', 'reproduce fcm-ga --log NASA-iPSC-1993-3.1-cln.swf.gz');
}

async function run(name: string | undefined, flags: ReportFlags & { log?: string }): Promise<void> {
  const { log, json, out } = flags;
  const papers = name === undefined ? PAPERS : [findPaper(name)];
  const inputs = { nasaLog: log === undefined ? undefined : readWorkload(log) };
  if (out !== undefined) makeOutDirectory(out);
  const writeReport = await prepareReport(flags);
  const results = papers.map((paper) => {
    const { id, policy, authors, title } = paper;
    const findings = paper.reproduce(inputs);
    if (!json) printFindings(paper, findings);
    return { id, policy, authors, title, ...findings };
  });
  if (json) printJson(results);
  if (out !== undefined) writeSummary(out, results);
  await writeReport?.(() => ({ kind: 'reproduction', papers: results }));
}

function findPaper(name: string): Paper {
  const paper = PAPERS.find(
    ({ id, policy }) => policy === name || id === name.padStart(id.length, '0'),
  );
  if (paper) return paper;
  throw badInput(
    `unknown paper "${name}"; use one of: ${PAPERS.map(({ id, policy }) => `${id} (${policy})`).join(', ')}`,
  );
}

function printFindings(
  { id, policy, authors, title }: Paper,
  { tables, claims, notes = [] }: Findings,
): void {
  print(`== ${id} (${policy}): ${authors}, "${title}"\n`);
  const cell = (value: number | undefined) => (value === undefined ? null : figure(value));
  for (const [index, table] of tables.entries()) {
    const method = table.method === tables[index - 1]?.method ? '' : `\n${table.method}`;
    const bounded = table.rows.some((row) => row.lowerBound !== undefined);
    print(`${table.title}${method}\n`);
    printTable([
      ['', 'PUBLISHED', 'OURS', ...(bounded ? ['LOWER BOUND'] : [])],
      ...table.rows.map((row) => [
        row.label,
        cell(row.published),
        cell(row.ours),
        ...(bounded ? [cell(row.lowerBound)] : []),
      ]),
    ]);
    print('');
  }
  for (const { claim, holds, evidence } of claims)
    print(`${holds ? 'Holds' : 'Does not hold'}: ${claim}\n  ${evidence}\n`);
  for (const note of notes) print(`${note}\n`);
}
