import type { Database } from 'better-sqlite3';
import type { Forward } from './records.ts';
import { Sql } from './sql.ts';

const MEMBER = "coalesce(:member, '')";
const THIS_ONE = `member = ${MEMBER} AND tag = :tag`;

/** What is kept of partners' tags, besides their jobs. */
export class ForwardStore {
  private readonly sql: Sql;

  constructor(database: Database) {
    this.sql = new Sql(database, []);
  }

  isRecalled(forward: Forward): boolean {
    return this.sql.value(`SELECT 1 FROM recalled_tags WHERE ${THIS_ONE}`, forward) !== undefined;
  }

  recall(forward: Forward, nowMs: number): void {
    this.sql.run(`INSERT OR IGNORE INTO recalled_tags VALUES (${MEMBER}, :tag, :nowMs)`, {
      ...forward,
      nowMs,
    });
  }

  hasWorkspace(forward: Forward): boolean {
    return this.sql.value(`SELECT 1 FROM workspaces WHERE ${THIS_ONE}`, forward) !== undefined;
  }

  addWorkspace(forward: Forward, inputBytes: number, madeMs: number): void {
    this.sql.run(`INSERT INTO workspaces VALUES (${MEMBER}, :tag, :inputBytes, :madeMs)`, {
      ...forward,
      inputBytes,
      madeMs,
    });
  }

  removeWorkspace(forward: Forward): void {
    this.sql.run(`DELETE FROM workspaces WHERE ${THIS_ONE}`, forward);
  }

  workspacesBefore(timeMs: number): Forward[] {
    const query =
      "SELECT nullif(member, '') AS member, tag FROM workspaces WHERE made_ms < :timeMs";
    return this.sql.rows(query, { timeMs });
  }

  /** In all of the member's workspaces. */
  inputBytes(member: string | null): number {
    const query = `SELECT total(input_bytes) FROM workspaces WHERE member = ${MEMBER}`;
    return this.sql.value(query, { member }) as number;
  }
}
