import { join } from 'node:path';
import Database from 'better-sqlite3';
import { systemCode } from '../../model/errors.ts';

export const lockPathIn = (home: string) => join(home, 'lock');

/**
 * Nothing, if another process holds the home. SQLite's lock is the kernel's, so it ends with its
 * process however that ends, and cannot go stale.
 */
export function tryLock(home: string): Database.Database | undefined {
  const lock = new Database(lockPathIn(home), { timeout: 500 });
  try {
    // With no journal file, a full disk does not stop this.
    return lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (systemCode(error) !== 'SQLITE_BUSY') throw error;
    return undefined;
  }
}
