import { total } from '../../model/total.ts';
import type { Forward } from './records.ts';
import type { Sql } from './sql.ts';

const MEMBER = "coalesce(:member, '')";
const THIS_ONE = `member = ${MEMBER} AND tag = :tag`;
const OLD_RECALLS = `(member, tag) IN
  (SELECT member, tag FROM recalled_tags WHERE recalled_ms < :beforeMs LIMIT :most)`;
const HAS_JOB = `EXISTS (SELECT 1 FROM submissions s
  WHERE forwarded_as = tag AND coalesce(s.member, '') = recalled_tags.member)`;

/** What is kept of partners' tags, besides their jobs. */
export class ForwardStore {
  constructor(private readonly sql: Sql) {}

  isRecalled(forward: Forward): boolean {
    return this.sql.value(`SELECT 1 FROM recalled_tags WHERE ${THIS_ONE}`, forward) !== undefined;
  }

  recall(forward: Forward, nowMs: number): void {
    this.sql.run(`INSERT OR IGNORE INTO recalled_tags VALUES (${MEMBER}, :tag, :nowMs)`, {
      ...forward,
      nowMs,
    });
  }

  /**
   * Forgets some of the tags that were recalled before then, and returns whether there may be more. A tag that
   * has a job says why that job was cancelled, so it counts as recalled now.
   */
  expireRecalls(beforeMs: number, nowMs: number, most: number): boolean {
    const changes = [
      `UPDATE recalled_tags SET recalled_ms = :nowMs WHERE ${OLD_RECALLS} AND ${HAS_JOB}`,
      `DELETE FROM recalled_tags WHERE ${OLD_RECALLS} AND NOT ${HAS_JOB}`,
    ].map((statement) => this.sql.run(statement, { beforeMs, nowMs, most }).changes);
    return total(changes) >= most;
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

  /** The size of the inputs in all of the member's workspaces. */
  inputBytes(member: string | null): number {
    const query = `SELECT total(input_bytes) FROM workspaces WHERE member = ${MEMBER}`;
    return this.sql.value(query, { member }) as number;
  }
}
