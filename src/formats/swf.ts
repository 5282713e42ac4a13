import { badInput, located } from '../model/errors.ts';
import { SECOND_MS, wholeMs } from '../model/units.ts';
import type { Partition, Workload, WorkloadJob } from '../model/workload.ts';
import { Fields } from './fields.ts';
import { forEachLine } from './lines.ts';
import { WorkloadBuilder } from './workload-builder.ts';

/** Where the Standard Workload Format keeps what a replay needs, counting from 0. Unknown is -1. */
const FIELD = {
  id: 0,
  submit: 1,
  wait: 2,
  runtime: 3,
  allocated: 4,
  requested: 7,
  limit: 8,
  user: 11,
  queue: 14,
  partition: 15,
};

const FIELDS = 18;

const LARGEST_NUMBER = 1e11;

const HEADER_LINE = /^[;#\s]*(MaxProcs|MaxNodes|UnixStartTime)\s*:\s*([1-9]\d*)/i;

/** The rest can be done without, and some tools leave them off. */
const LEAST_FIELDS = FIELD.limit + 1;

/** Whether the first line that is not a comment is a row of numbers, as wide as an SWF row. */
export function looksLikeSwf(text: string): boolean {
  const row = /^[ \t]*[^\s;#].*/m.exec(text)?.[0];
  if (row === undefined) return /^\s*;/.test(text);
  const fields = row.trim().split(/\s+/, LEAST_FIELDS);
  const wide = fields.length === LEAST_FIELDS || /^\s*;.*:/.test(text);
  return wide && fields.slice(0, 4).every((field) => Number.isFinite(Number(field)));
}

export function parseSwf(text: string, partitionsAsSites = false): Workload {
  const builder = new WorkloadBuilder();
  const header = new Map<string, number>();
  const siteOf = partitionsAsSites ? siteFinder(text) : undefined;
  const queueOf = queueFinder();
  const fields = new Fields();
  forEachLine(text, (line, number, start) => {
    const first = line.trimStart()[0];
    if (first === undefined) return;
    if (first === ';' || first === '#') {
      const [, key, value] = HEADER_LINE.exec(line) ?? [];
      if (key) header.set(key.toLowerCase(), Number(value));
      return;
    }
    try {
      const cells = cellsBetweenTabs(line);
      if (cells) fields.set(cells);
      else fields.split(text, start, start + line.length, FIELD.partition + 1);
      const job = parseRow(fields, queueOf(fields));
      const partition = siteOf?.(fields.text(FIELD.partition));
      builder.add(partition ? Object.assign(job, { partition, origin: partition.cluster }) : job);
    } catch (error) {
      throw located(`line ${number}`, error);
    }
  });
  const cpus = header.get('maxprocs') ?? header.get('maxnodes');
  const start = header.get('unixstarttime');
  const originMs = start !== undefined && start < LARGEST_NUMBER ? start * SECOND_MS : undefined;
  return { jobs: builder.jobs, skipped: builder.skipped, cpus, originMs };
}

/** Nothing, unless tabs alone part the row's fields. */
function cellsBetweenTabs(line: string): string[] | undefined {
  const cells = line.includes('\t') ? line.trim().split('\t') : undefined;
  if (!cells || cells.length < FIELDS) return undefined;
  // Between tabs a field may have a space in it, or be empty. But tabs also come in runs, to align.
  const filled = cells.map((cell) => cell.trim()).filter(Boolean);
  if (filled.length === FIELDS || filled.length === cells.length) return filled;
  if (cells.length === FIELDS) return cells.map((cell) => cell.trim() || '-1');
  throw badInput('two tabs in a row could be an empty field; write -1 in it, or use single tabs');
}

function parseRow(fields: Fields, recordedQueue: string | undefined): WorkloadJob {
  if (fields.count < LEAST_FIELDS) {
    throw badInput(`an SWF row has ${FIELDS} fields, and this one has ${fields.count}`);
  }
  const requested = numberAt(fields, FIELD.requested);
  const cpus = requested > 0 ? requested : numberAt(fields, FIELD.allocated);
  if (!Number.isInteger(cpus)) throw badInput(`${cpus} is not a whole number of processors`);
  const limit = numberAt(fields, FIELD.limit);
  const wait = numberAt(fields, FIELD.wait);
  const user = fields.text(FIELD.user);
  return {
    id: fields.text(FIELD.id)!,
    submitMs: wholeMs(numberAt(fields, FIELD.submit) * SECOND_MS),
    runtimeMs: wholeMs(numberAt(fields, FIELD.runtime) * SECOND_MS),
    limitMs: limit > 0 ? wholeMs(limit * SECOND_MS) : undefined,
    cpus,
    user: user === '-1' ? undefined : user,
    recordedWaitMs: wait >= 0 ? wholeMs(wait * SECOND_MS) : undefined,
    recordedQueue,
  };
}

function numberAt(fields: Fields, index: number): number {
  const value = fields.number(index);
  if (Math.abs(value) < LARGEST_NUMBER) return value;
  throw badInput(
    `field ${index + 1} is "${fields.text(index) ?? ''}", which is not a usable number`,
  );
}

/** Names a row's queue and partition together. Numbered ones are named once, as there may be millions of rows. */
function queueFinder(): (fields: Fields) => string | undefined {
  const names: string[][] = [];
  const nameOf = (fields: Fields) =>
    `${fields.text(FIELD.queue) ?? -1}/${fields.text(FIELD.partition) ?? -1}`;
  return (fields) => {
    if (fields.count <= FIELD.queue) return undefined;
    const queue = fields.number(FIELD.queue) + 1;
    const partition = fields.count > FIELD.partition ? fields.number(FIELD.partition) + 1 : 0;
    if (queue === 0 && partition === 0) return undefined;
    if (Number.isNaN(queue + partition)) return nameOf(fields);
    return ((names[queue] ??= [])[partition] ??= nameOf(fields));
  };
}

/** A partition's site takes its name from a line like `; Partition: 3 cern.ch`, if no other has that name. */
function siteFinder(text: string): (field?: string) => Partition {
  const numbers = new Map<string, string>();
  for (const [, number, name] of text.matchAll(/^[;# \t]+Partition: *(\d+)[ \t]+(\S+)[ \t]*$/gim))
    numbers.set(name!, numbers.has(name!) ? '' : number!);
  const names = new Map([...numbers].map(([name, number]) => [number, name]));
  const sites = new Map<string, Partition>();
  return (field = '-1') => {
    const name = names.get(field) ?? `partition-${field === '-1' ? 'unknown' : field}`;
    if (!sites.has(name)) sites.set(name, { cluster: name, name });
    return sites.get(name)!;
  };
}
