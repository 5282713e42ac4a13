/** One row of a workload in CSV. */
import { at, badInput } from '../model/errors.ts';
import { parseGpus, type Gpus } from '../model/gpus.ts';
import {
  parseBoolean,
  parseDuration,
  parseInteger,
  parseNumber,
  parsePriority,
  parseSize,
} from '../model/units.ts';
import type { WorkloadJob } from '../model/workload.ts';
import { dateReader, type Moment } from './dates.ts';
import { numberNormaliser } from './decimal-mark.ts';
import { cellsIn, Row, type Table } from './table.ts';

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
  'nodes',
] as const;

export type Column = (typeof COLUMNS)[number];

/** How R, pandas, databases and spreadsheets write a number or a time that is missing. */
const MISSING = /^(na|#?n\/a|nan|nat|null|none)$/i;

const parseCount = refusingNegatives(parseInteger);
const parseAmount = refusingNegatives(parseNumber);
const parseDelay = refusingNegatives(parseDuration);

/** The ways to write a point in time. They have different zeros, so a file must keep to one. */
type Clock = 'a duration' | 'a date with a zone' | 'a date with no zone';

export class RowReader extends Row<Column> {
  private readonly normalise: (text: string) => string;
  private readonly parseDate: (text: string) => Moment | undefined;
  private clock: Clock | undefined;

  constructor(table: Table) {
    super(table);
    this.normalise = numberNormaliser(
      () => cellsIn(table, 'submit', 'runtime', 'limit', 'deadline', 'budget'),
      table.delimiter !== ';',
    );
    this.parseDate = dateReader(() => cellsIn(table, 'submit', 'deadline'));
  }

  get hasDates(): boolean {
    return this.clock !== undefined && this.clock !== 'a duration';
  }

  /** A job may be named "total" too, but it would not run for as long as all those above it. */
  isTotal(cells: readonly string[], totalMs: number): boolean {
    if (!/^(grand )?(total|sum)s?:?$/i.test(cells.find(Boolean)!)) return false;
    this.cells = cells;
    return Math.abs((this.value('runtime', parseDuration) ?? 0) - totalMs) <= totalMs / 1000;
  }

  read(cells: readonly string[], row: number): WorkloadJob {
    this.cells = cells;
    const submitMs = this.submitMs();
    const limitMs = this.value('limit', parseDuration);
    const gpus = this.value('gpus', (text): Gpus =>
      text.includes(':') ? parseGpus(text) : { gpus: parseCount(text) },
    );
    const nodes = this.text('nodes') ?? '';
    return {
      id: this.text('id') ?? String(row),
      submitMs,
      runtimeMs: this.value('runtime', parseDuration) ?? 0,
      limitMs: limitMs !== undefined && limitMs > 0 ? limitMs : undefined,
      cpus: this.value('cpus', parseInteger) ?? 1,
      memoryBytes: this.value('memory', parseSize),
      gpus: gpus?.gpus,
      gpuType: gpus?.gpuType,
      // Other programs list the names of a job's nodes under this heading.
      nodes: /^[1-9]\d*$/.test(nodes) ? Number(nodes) : undefined,
      user: this.text('user'),
      priority: this.value('priority', parsePriority),
      deadlineMs: this.value('deadline', (text) => this.parseDeadline(text, submitMs)),
      budget: this.value('budget', parseAmount),
      origin: this.text('site'),
      inputBytes: this.value('input', parseSize),
      name: this.text('name'),
      after: this.list('after'),
      features: this.list('features'),
      restartable: this.value('restartable', parseBoolean),
    };
  }

  private submitMs(): number {
    const ms = this.value('submit', (text) => {
      const date = this.parseDate(text);
      const value = date?.ms ?? parseDuration(text);
      this.keepTo(date, `"${text}"`);
      return value;
    });
    if (ms === undefined)
      at('submit', () => this.keepTo(undefined, 'an empty cell means 0, which'));
    return ms ?? 0;
  }

  private parseDeadline(text: string, submitMs: number): number {
    const date = this.parseDate(text);
    if (!date) return submitMs + parseDelay(text);
    this.keepTo(date, `"${text}"`);
    if (date.ms < submitMs) throw badInput(`"${text}" is before the job's submission`);
    return date.ms;
  }

  private keepTo(date: Moment | undefined, what: string): void {
    const clock = !date ? 'a duration' : date.zoned ? 'a date with a zone' : 'a date with no zone';
    this.clock ??= clock;
    if (clock !== this.clock)
      throw badInput(
        `${what} is ${clock}, but the first submit time is ${this.clock}; write them alike`,
      );
  }

  private list(column: Column): string[] | undefined {
    return this.text(column)?.match(/[^\s,;|]+/g) ?? undefined;
  }

  protected override parseCell<T>(text: string, parse: (text: string) => T): T | undefined {
    return MISSING.test(text) ? undefined : parse(this.normalise(text));
  }
}

function refusingNegatives(parse: (text: string) => number): (text: string) => number {
  return (text) => {
    const value = parse(text);
    if (value < 0) throw badInput(`"${text}" is negative; leave the cell empty for none`);
    return value;
  };
}
