import Database from 'better-sqlite3';
import { badInput, systemCode } from '../../model/errors.ts';
import { MIGRATIONS } from './migrations.ts';

/** Opens the broker's database, creating or upgrading it. One from a later release is left untouched. */
export function openDatabase(path: string): Database.Database {
  const database = new Database(path);
  try {
    const format = database.pragma('user_version', { simple: true }) as number;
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
    if (!['SQLITE_NOTADB', 'SQLITE_CORRUPT'].includes(systemCode(error) ?? '')) throw error;
    throw badInput(
      `${path} is damaged, or is not Gridlark's; restore it, or move it away to start afresh`,
    );
  }
}
