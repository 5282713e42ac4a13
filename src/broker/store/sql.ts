import type { Database, Statement } from 'better-sqlite3';
import { JSON_FIELDS } from './columns.ts';

type Row = Record<string, unknown>;

/** `waitsAtSite`, in SQL. */
export const WAITS_AT_SITE = "phase IN ('following', 'pending')";

/** A job's state as users see it. */
export const SHOWN_STATE = `iif(${WAITS_AT_SITE}, 'queued', state)`;

/** `lateMsOf`, in SQL. It is positive for a job that ended late. */
export const LATE_MS = "iif(state = 'rejected', NULL, finished_ms - (needs ->> 'deadlineMs'))";

/** Runs prepared statements, and converts the fields that are stored as JSON. */
export class Sql {
  private readonly statements = new Map<string, Statement>();

  constructor(private readonly database: Database) {}

  run(sql: string, values: object) {
    return this.statement(sql).run(this.convert({ ...values }, JSON.stringify));
  }

  value(sql: string, ...values: unknown[]): unknown {
    return this.statement(sql)
      .pluck()
      .get(...values);
  }

  values(sql: string, values: object): unknown[] {
    return this.statement(sql).pluck().all(values);
  }

  rows<T>(sql: string, values: object = {}): T[] {
    const rows = this.statement(sql).all(values) as Row[];
    return rows.map((row) => this.convert(row, (text) => JSON.parse(text as string)) as T);
  }

  private statement(sql: string): Statement {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = this.database.prepare(sql)));
    return statement;
  }

  private convert(row: Row, convert: (value: unknown) => unknown): Row {
    for (const field of JSON_FIELDS) {
      if (row[field] !== undefined && row[field] !== null) row[field] = convert(row[field]);
    }
    return row;
  }
}
