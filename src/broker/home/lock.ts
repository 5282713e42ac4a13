import { existsSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { systemCode } from '../../model/errors.ts';

export const lockPathIn = (home: string) => join(home, 'lock');

/**
 * Nothing, if another process holds the home. SQLite's lock is the kernel's, so it ends with its
 * process however that ends, and cannot go stale.
 */
export function tryLock(home: string, patienceMs = 500): Database.Database | undefined {
  const lock = new Database(lockPathIn(home), { timeout: patienceMs });
  try {
    // With no journal file, a full disk does not stop this.
    return lock.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (systemCode(error) !== 'SQLITE_BUSY') throw error;
    return undefined;
  }
}

/** Whether a process holds the home. The wait is enough to outlast another process that only asks this. */
export function isHeld(home: string): boolean {
  return existsSync(lockPathIn(home)) && !tryLock(home, 100)?.close();
}
