import type { Discovery } from './records.ts';
import type { Sql } from './sql.ts';

export class SiteStore {
  constructor(private readonly sql: Sql) {}

  discovery(site: string): Discovery | undefined {
    const query = 'SELECT discovery FROM discoveries WHERE site = :site';
    return this.sql.rows<{ discovery: Discovery }>(query, { site })[0]?.discovery;
  }

  saveDiscovery(site: string, discovery: Discovery): void {
    this.sql.run('INSERT OR REPLACE INTO discoveries VALUES (:site, :discovery)', {
      site,
      discovery,
    });
  }

  drained(): Set<string> {
    return new Set(this.sql.values('SELECT site FROM drained_sites', {}) as string[]);
  }

  setDrained(site: string, drained: boolean): void {
    const change = drained
      ? 'INSERT OR IGNORE INTO drained_sites VALUES (:site)'
      : 'DELETE FROM drained_sites WHERE site = :site';
    this.sql.run(change, { site });
  }
}
