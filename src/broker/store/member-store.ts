import type { MemberRecord } from './records.ts';
import type { Sql } from './sql.ts';

const SELECT = 'SELECT id, name, groups, added_ms AS addedMs FROM members';

const REVOKED = "'revoked ' || id";

export class MemberStore {
  constructor(private readonly sql: Sql) {}

  all(): MemberRecord[] {
    return this.sql.rows(`${SELECT} ORDER BY name`);
  }

  named(name: string): MemberRecord | undefined {
    return this.sql.rows<MemberRecord>(`${SELECT} WHERE name = :name`, { name })[0];
  }

  withId(id: string): MemberRecord | undefined {
    return this.sql.rows<MemberRecord>(`${SELECT} WHERE id = :id`, { id })[0];
  }

  withToken(digest: string): MemberRecord | undefined {
    return this.sql.rows<MemberRecord>(`${SELECT} WHERE token_digest = :digest`, { digest })[0];
  }

  tokenDigest(id: string): string | undefined {
    const query = 'SELECT token_digest FROM members WHERE id = ?';
    return this.sql.value(query, id) as string | undefined;
  }

  put(member: MemberRecord, digest: string): void {
    this.sql.run('INSERT OR REPLACE INTO members VALUES (:name, :groups, :digest, :addedMs, :id)', {
      ...member,
      digest,
    });
  }

  /** Replaces the token's digest with one that no token has. */
  revokeToken(id: string): void {
    this.sql.run(`UPDATE members SET token_digest = ${REVOKED} WHERE id = :id`, { id });
  }

  hasToken(id: string): boolean {
    const query = `SELECT token_digest <> ${REVOKED} FROM members WHERE id = ?`;
    return this.sql.value(query, id) === 1;
  }

  remove(name: string): void {
    this.sql.run('DELETE FROM members WHERE name = :name', { name });
  }
}
