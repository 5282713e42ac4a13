import type { WaitSource } from './records.ts';
import type { Sql } from './sql.ts';

/** What has been learnt of the waits in foreign queues. A model is text here, so that a damaged one harms no other. */
export class WaitStore {
  constructor(private readonly sql: Sql) {}

  models(site: string): { pool: string; model: string }[] {
    return this.sql.rows('SELECT pool, model FROM wait_models WHERE site = :site', { site });
  }

  saveModel(site: string, pool: string, model: string): void {
    this.sql.run('INSERT OR REPLACE INTO wait_models VALUES (:site, :pool, :model)', {
      site,
      pool,
      model,
    });
  }

  removeModels(site: string): void {
    this.sql.run('DELETE FROM wait_models WHERE site = :site', { site });
  }

  source(site: string): WaitSource {
    const query = `SELECT identity, iif(json_valid(history), history, NULL) AS history
      FROM wait_sources WHERE site = :site`;
    return this.sql.rows<WaitSource>(query, { site })[0] ?? { identity: null, history: null };
  }

  saveSource(site: string, source: WaitSource): void {
    this.sql.run('INSERT OR REPLACE INTO wait_sources VALUES (:site, :identity, :history)', {
      site,
      ...source,
    });
  }
}
