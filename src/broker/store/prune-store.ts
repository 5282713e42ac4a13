import type { Database } from 'better-sqlite3';
import { Sql } from './sql.ts';

/**
 * A submission is kept if any of its jobs is unfinished or recent, or still has something at a site.
 * So is whatever a kept one waits for, and the rest of its batch, which `--resume` reads.
 */
const SELECT_OLD = `
  WITH RECURSIVE kept (id) AS (
    SELECT submission_id FROM jobs WHERE finished_ms IS NULL OR finished_ms > :beforeMs
    UNION SELECT submission_id FROM jobs JOIN attempts ON job_id = jobs.id WHERE leftover IS NOT NULL
    UNION SELECT submission_id FROM jobs JOIN submissions s ON s.id = submission_id
      WHERE forwarded_as IS NOT NULL AND finished_ms > :forwardedBeforeMs
  ), batched (id) AS (
    SELECT id FROM kept
    UNION SELECT id FROM submissions WHERE batch IN (SELECT batch FROM submissions WHERE id IN kept)
  ), needed (id) AS (
    SELECT id FROM batched
    UNION SELECT CAST(awaited.value AS INTEGER)
      FROM needed JOIN submissions s ON s.id = needed.id, json_each(s.after) awaited
  )
  SELECT id FROM submissions WHERE id NOT IN needed`;

const OF_THESE = '(SELECT value FROM json_each(:ids))';

/** Removes old history. */
export class PruneStore {
  private readonly sql: Sql;

  constructor(database: Database) {
    this.sql = new Sql(database, ['ids']);
  }

  /** The submissions that had ended by then, and that nothing needs. A partner may be slow to ask for its own. */
  endedBy(beforeMs: number, forwardedBeforeMs: number): number[] {
    return this.sql.values(SELECT_OLD, { beforeMs, forwardedBeforeMs }) as number[];
  }

  countJobs(ids: readonly number[]): number {
    const query = `SELECT count(*) FROM jobs WHERE submission_id IN ${OF_THESE}`;
    return this.sql.value(query, { ids: JSON.stringify(ids) }) as number;
  }

  has(id: number): boolean {
    return this.sql.value('SELECT 1 FROM submissions WHERE id = ?', id) !== undefined;
  }

  /** Within a transaction. */
  remove(ids: readonly number[], revision: number): void {
    for (const statement of [
      `DELETE FROM attempts WHERE job_id IN (SELECT id FROM jobs WHERE submission_id IN ${OF_THESE})`,
      `DELETE FROM jobs WHERE submission_id IN ${OF_THESE}`,
      `DELETE FROM submissions WHERE id IN ${OF_THESE}`,
      'DELETE FROM environments WHERE id NOT IN (SELECT environment_id FROM submissions)',
      'UPDATE pruned SET revision = :revision',
    ])
      this.sql.run(statement, { ids, revision });
  }
}
