import { badInput, located } from '../model/errors.ts';
import {
  parseBoolean,
  parseDuration,
  parseInteger,
  parseNumber,
  parsePriority,
  parseSize,
} from '../model/units.ts';
import { closest } from '../model/words.ts';
import type { Workload, WorkloadJob } from '../model/workload.ts';
import { numberNormaliser } from './decimal-mark.ts';
import type { Table } from './table.ts';
import { WorkloadBuilder } from './workload-builder.ts';

export const COLUMNS = [
  'id',
  'submit',
  'runtime',
  'limit',
  'cpus',
  'memory',
  'gpus',
  'user',
  'priority',
  'deadline',
  'budget',
  'site',
  'input',
  'name',
  'after',
  'features',
  'restartable',
] as const;

export type Column = (typeof COLUMNS)[number];

export function parseWorkloadCsv(table: Table): Workload {
  const { header } = table;
  const twice = COLUMNS.find((name) => header.indexOf(name) !== header.lastIndexOf(name));
  if (twice) throw badInput(`the header has the column "${twice}" twice`);

  const reader = new RowReader(table);
  const builder = new WorkloadBuilder();
  const skippedIds = new Set<string>();
  let rows = 0;
  table.forEachRow((cells, line) => {
    try {
      const job = reader.read(cells, ++rows);
      if (!builder.add(job)) skippedIds.add(job.id);
    } catch (error) {
      throw located(`line ${line}`, error);
    }
  });

  const jobs = withoutDependants(builder, skippedIds);
  return { jobs, skipped: builder.skipped, warnings: unknownColumns(header) };
}

class RowReader {
  private readonly positions: ReadonlyMap<string, number>;
  private readonly width: number;
  private readonly normalise: (text: string) => string;
  private cells: readonly string[] = [];

  constructor(table: Table) {
    const { header, delimiter } = table;
    this.normalise = numberNormaliser(() => fractionalCells(table), delimiter !== ';');
    this.positions = new Map(header.map((name, position) => [name, position]));
    this.width = header.length;
  }

  read(cells: readonly string[], row: number): WorkloadJob {
    if (cells.length > this.width && cells.slice(this.width).some(Boolean)) {
      throw badInput(`the row has ${cells.length} cells, and the header has ${this.width}`);
    }
    this.cells = cells;
    const submitMs = this.value('submit', parseDuration) ?? 0;
    const limitMs = this.value('limit', parseDuration);
    const deadlineMs = this.value('deadline', notNegative(parseDuration));
    return {
      id: this.text('id') ?? String(row),
      submitMs,
      runtimeMs: this.value('runtime', parseDuration) ?? 0,
      limitMs: limitMs !== undefined && limitMs > 0 ? limitMs : undefined,
      cpus: this.value('cpus', parseInteger) ?? 1,
      memoryBytes: this.value('memory', parseSize),
      gpus: this.value('gpus', notNegative(parseInteger)),
      user: this.text('user'),
      priority: this.value('priority', parsePriority),
      deadlineMs: deadlineMs === undefined ? undefined : submitMs + deadlineMs,
      budget: this.value('budget', notNegative(parseNumber)),
      origin: this.text('site'),
      inputBytes: this.value('input', parseSize),
      name: this.text('name'),
      after: this.list('after'),
      features: this.list('features'),
      restartable: this.value('restartable', parseBoolean),
    };
  }

  private text(column: Column): string | undefined {
    const position = this.positions.get(column);
    return position === undefined ? undefined : this.cells[position] || undefined;
  }

  private list(column: Column): string[] | undefined {
    return this.text(column)?.match(/[^\s,;|]+/g) ?? undefined;
  }

  private value<T>(column: Column, parse: (text: string) => T): T | undefined {
    const text = this.text(column);
    if (text === undefined) return undefined;
    try {
      return parse(this.normalise(text));
    } catch (error) {
      throw located(column, error);
    }
  }
}

function fractionalCells(table: Table): string[] {
  const positions = ['submit', 'runtime', 'limit', 'deadline', 'budget'].map((name) =>
    table.header.indexOf(name),
  );
  const found: string[] = [];
  table.forEachRow((cells) =>
    found.push(...positions.flatMap((position) => cells[position] ?? [])),
  );
  return found;
}

function notNegative(parse: (text: string) => number): (text: string) => number {
  return (text) => {
    const value = parse(text);
    if (value < 0) throw badInput(`"${text}" is negative; leave the cell empty for none`);
    return value;
  };
}

/** A job that follows a skipped row could never start, so it is skipped too. */
function withoutDependants(
  builder: WorkloadBuilder,
  skippedIds: Set<string>,
): readonly WorkloadJob[] {
  let jobs = builder.jobs;
  for (let before = Infinity; skippedIds.size > 0 && jobs.length < before;) {
    before = jobs.length;
    jobs = jobs.filter((job) => {
      if (!job.after?.some((id) => skippedIds.has(id))) return true;
      skippedIds.add(job.id);
      builder.skip('depends on a skipped job');
      return false;
    });
  }
  return jobs;
}

function unknownColumns(header: readonly string[]): string[] {
  const known: readonly string[] = COLUMNS;
  const absent = known.filter((name) => !header.includes(name));
  return header
    .filter((name) => name !== '' && !known.includes(name))
    .map((name) => {
      const meant = closest(name, absent);
      return `the column "${name}" is ignored${meant ? `; did you mean "${meant}"?` : ''}`;
    });
}
