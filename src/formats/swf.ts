import { badInput, located } from '../model/errors.ts';
import { SECOND_MS, wholeMs } from '../model/units.ts';
import type { Workload, WorkloadJob } from '../model/workload.ts';
import { WorkloadBuilder } from './workload-builder.ts';

/** Where the Standard Workload Format keeps what a replay needs, counting from 0. Unknown is -1. */
const FIELD = { id: 0, submit: 1, runtime: 3, allocated: 4, requested: 7, limit: 8, user: 11 };

/** The format has 18, but the rest are of no use here and some tools leave them off. */
const LEAST_FIELDS = FIELD.limit + 1;

/** Whether the first line that is not a comment is a row of numbers, as wide as an SWF row. */
export function looksLikeSwf(text: string): boolean {
  const row = /^[ \t]*[^\s;#].*/m.exec(text)?.[0];
  if (row === undefined) return /^\s*;/.test(text);
  const fields = row.trim().split(/\s+/, LEAST_FIELDS);
  const wide = fields.length === LEAST_FIELDS || /^\s*;.*:/.test(text);
  return wide && fields.slice(0, 4).every((field) => Number.isFinite(Number(field)));
}

export function parseSwf(text: string): Workload {
  const builder = new WorkloadBuilder();
  const header = new Map<string, number>();
  text.split('\n').forEach((rawLine, index) => {
    const line = rawLine.trim();
    if (line === '') return;
    if (line.startsWith(';') || line.startsWith('#')) {
      const [, key, value] = /^[;#\s]*(MaxProcs|MaxNodes)\s*:\s*([1-9]\d*)/i.exec(line) ?? [];
      if (key) header.set(key.toLowerCase(), Number(value));
      return;
    }
    try {
      builder.add(parseRow(line.split(/\s+/, FIELD.user + 1)));
    } catch (error) {
      throw located(`line ${index + 1}`, error);
    }
  });
  const cpus = header.get('maxprocs') ?? header.get('maxnodes');
  return { jobs: builder.jobs, skipped: builder.skipped, cpus };
}

function parseRow(fields: readonly string[]): WorkloadJob {
  if (fields.length < LEAST_FIELDS) {
    throw badInput(`an SWF row has 18 fields, and this one has ${fields.length}`);
  }
  const requested = numberAt(fields, FIELD.requested);
  const cpus = requested > 0 ? requested : numberAt(fields, FIELD.allocated);
  if (!Number.isInteger(cpus)) throw badInput(`${cpus} is not a whole number of processors`);
  const limit = numberAt(fields, FIELD.limit);
  const user = fields[FIELD.user];
  return {
    id: fields[FIELD.id]!,
    submitMs: wholeMs(numberAt(fields, FIELD.submit) * SECOND_MS),
    runtimeMs: wholeMs(numberAt(fields, FIELD.runtime) * SECOND_MS),
    limitMs: limit > 0 ? wholeMs(limit * SECOND_MS) : undefined,
    cpus,
    user: user === '-1' ? undefined : user,
  };
}

function numberAt(fields: readonly string[], index: number): number {
  const value = Number(fields[index]);
  if (Math.abs(value) < 1e11) return value;
  throw badInput(`field ${index + 1} is "${fields[index] ?? ''}", which is not a usable number`);
}
