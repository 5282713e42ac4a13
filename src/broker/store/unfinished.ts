import Database from 'better-sqlite3';

/** Counts a database's unfinished jobs, or one batch's. It reads any format, and upgrades none. */
export function countUnfinished(path: string, batch?: string): number {
  const database = new Database(path, { readonly: true });
  try {
    if (database.pragma('user_version', { simple: true }) === 0) return 0;
    const query = `SELECT count(*) FROM jobs CROSS JOIN submissions s ON s.id = submission_id
      WHERE finished_ms IS NULL AND (:batch IS NULL OR batch = :batch)`;
    return database
      .prepare(query)
      .pluck()
      .get({ batch: batch ?? null }) as number;
  } finally {
    database.close();
  }
}
