/** Reads the logs that sites name as their `history`. */
import { createHash } from 'node:crypto';
import type { HistoryFile, PastLog } from '../broker/fleet/history-file.ts';
import { dateReader } from '../formats/dates.ts';
import { SACCT_COMMAND } from '../formats/sacct.ts';
import { cellsIn, findTable } from '../formats/table.ts';
import { readFileAs } from '../formats/text.ts';
import { MAX_LOG_BYTES, parseWorkload } from '../formats/workload.ts';
import { at, badInput } from '../model/errors.ts';
import type { Grid, SiteSpec } from '../model/grid.ts';
import { listedJobsOf } from '../model/workload.ts';

/** By site. A file with the digest that `learnt` gives is not parsed again. */
export function readHistoryFiles(
  { sites }: Grid,
  learnt: (site: string) => string | undefined,
): Map<string, HistoryFile> {
  return new Map(
    sites.flatMap((site) => {
      const file = readHistoryFile(site, learnt(site.name));
      return file ? [[site.name, file] as const] : [];
    }),
  );
}

/** Throws if the file is of no use at any cluster. */
export function readHistoryFile(
  { name, reach }: SiteSpec,
  learntDigest?: string,
): HistoryFile | undefined {
  const path = reach?.history;
  if (path === undefined) return undefined;
  const read = <T>(parse: (text: string) => T) =>
    at(`the history of ${name}`, () => readFileAs(path, parse, { maxBytes: MAX_LOG_BYTES }));
  let log: PastLog | undefined;
  const digest = read((text) => {
    const digest = createHash('sha256').update(text).digest('hex');
    if (digest !== learntDigest) log = parseLog(text);
    return digest;
  });
  return {
    path,
    digest,
    take() {
      const taken = log ?? read(parseLog);
      log = undefined;
      return taken;
    },
  };
}

function parseLog(text: string): PastLog {
  // The reader's own error would advise a flag that a grid file lacks, and quote a row with someone's name.
  if (/^\s*\d.*\|/.test(text))
    throw badInput(
      `it has no header that names Slurm's columns; add one, or run: ${SACCT_COMMAND}`,
    );
  const workload = parseWorkload(text);
  const table = findTable(text, 'submit');
  // The reader gives every job of Slurm's accounting a cluster and a partition, even where there are no such columns.
  const has = (column: string) => table?.header.includes(column) ?? false;
  const jobs = listedJobsOf(workload).map(({ row: { partition }, ...job }) => ({
    ...job,
    cluster: has('cluster') ? partition?.cluster : undefined,
    partitions: has('partition') && partition ? partition.name.split(',') : [],
  }));
  if (jobs.length === 0)
    throw badInput('it has no finished job whose wait is recorded, so there is nothing to learn');
  const times = table && workload.originMs !== undefined ? cellsIn(table, 'submit') : [];
  const hasLocalTimes = dateReader(() => times)(times.find(Boolean) ?? '')?.zoned === false;
  return { jobs, cpus: workload.cpus, hasLocalTimes };
}
