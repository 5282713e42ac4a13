import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import { addressPath, isElsewhere, runningAddress, whereItRuns } from '../../api/home.ts';
import { badInput, GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import { isBrokersHome } from '../../sites/files/own-files.ts';
import { networkWarning } from '../home/file-system.ts';
import { tryLock } from '../home/lock.ts';
import { MIGRATIONS } from './migrations.ts';

/** The error codes for a full disk. SQLite gives an I/O error for a full quota, or a side file that cannot grow. */
const NO_ROOM = /^(ENOSPC|EDQUOT|SQLITE_FULL|SQLITE_IOERR_(WRITE|SHMSIZE|SHMOPEN))$/;

/** Opens the broker's database, creating or upgrading it. One from a later release is left untouched. */
export function openDatabase(path: string): Database.Database {
  requireSafeToOpen(path);
  const database = new Database(path);
  try {
    const format = database.pragma('user_version', { simple: true }) as number;
    if (format === 0) requireUnusedHome(path);
    if (format > MIGRATIONS.length) {
      throw badInput(
        `${path} has format ${format}, and this Gridlark reads up to ${MIGRATIONS.length}; upgrade Gridlark`,
      );
    }
    database.pragma('journal_mode = WAL');
    // An acknowledged job must survive a power cut, so every commit waits for the disk.
    database.pragma('synchronous = FULL');
    database.pragma('foreign_keys = ON');
    MIGRATIONS.slice(format).forEach((migration, index) => {
      database.transaction(() =>
        database.exec(migration).pragma(`user_version = ${format + index + 1}`),
      )();
    });
    return database;
  } catch (error) {
    database.close();
    throw explainStorageError(error, path);
  }
}

/** Throws if opening could do harm. It does not open the file, since SQLite deletes the log of an empty database. */
export function requireSafeToOpen(path: string): void {
  const home = dirname(path);
  if (!existsSync(`${home}/`)) return;
  const address = runningAddress(home);
  // SQLite's shared memory does not reach across hosts.
  if (address && isElsewhere(address) && mayBeHeld(home)) {
    throw new GridlarkError(
      'conflict',
      `${whereItRuns(home, address)}; work there, or set GRIDLARK_HOME to another directory. If that broker has died, delete ${addressPath(home)}`,
    );
  }
  if (!statSync(path, { throwIfNoEntry: false })?.size) requireUnusedHome(path);
}

/** Whether a broker on another host may hold the home. Over a network its lock may not be seen. */
function mayBeHeld(home: string): boolean {
  return networkWarning(home) !== undefined || !tryLock(home)?.close();
}

/** Throws if a broker has used the directory. A new database would reuse ids, and overwrite those jobs' logs. */
function requireUnusedHome(path: string): void {
  const home = dirname(path);
  if (!isBrokersHome(readdirSync(home))) return;
  throw badInput(
    `${path} is missing or empty, though a broker has used this directory; restore it from a backup, or move ${home} away to start afresh`,
  );
}

/** Whether SQLite reported damage. An error from another thread has only its message left. */
export function isDamage(error: unknown): boolean {
  return (
    /^SQLITE_(CORRUPT|NOTADB)/.test(systemCode(error) ?? '') ||
    messageOf(error) === 'database disk image is malformed'
  );
}

export function damageMessage(path: string): string {
  return `${path} is damaged, or is not Gridlark's; with the broker stopped, serve a copy of a backup, or move ${dirname(path)} away to start afresh`;
}

/** Gives damage and a full disk their path and remedy. Other errors pass unchanged. */
export function explainStorageError(error: unknown, databasePath: string): unknown {
  if (isDamage(error)) return badInput(damageMessage(databasePath));
  if (!NO_ROOM.test(systemCode(error) ?? '')) return error;
  return new GridlarkError(
    'failed',
    `cannot write in ${dirname(databasePath)} (${messageOf(error)}); make room on its disk or in your quota. Nothing that was recorded is lost`,
  );
}
