import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { tokenPath } from '../../api/home.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { PROBE_NAME } from '../../sites/files/own-files.ts';
import { isWithin } from '../access/access.ts';
import { databasePathIn, logDirectoryIn, OWNER_ONLY } from './home.ts';
import { damageMessage, isDamage, requireSafeToOpen } from '../store/database.ts';

/** Copies a home, whether or not its broker runs, to a new directory. That appears whole or not at all. */
export function backUp(home: string, destination: string, withLogs: boolean): void {
  const target = resolve(destination);
  requireSafeToOpen(databasePathIn(home));
  if (!existsSync(databasePathIn(home)))
    throw new GridlarkError('not-found', `${home} holds no broker's records`);
  if (existsSync(target))
    throw new GridlarkError('conflict', `${destination} exists already; name a new directory`);
  if (isWithin(relative(logDirectoryIn(home), target)))
    throw badInput(`${destination} is among the logs that it would hold`);

  mkdirSync(dirname(target), { recursive: true });
  const draft = mkdtempSync(`${target}.partial-`);
  try {
    copyDatabase(databasePathIn(home), databasePathIn(draft));
    // The probe's name is how sites know this broker.
    const probes = readdirSync(home).filter((name) => PROBE_NAME.test(name));
    const paths = [tokenPath(home), ...probes, ...(withLogs ? [logDirectoryIn(home)] : [])];
    for (const name of paths.map((path) => basename(path)))
      if (existsSync(join(home, name)))
        cpSync(join(home, name), join(draft, name), { recursive: true });
    renameSync(draft, target);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Copies in one read transaction, so the copy is of one instant and the broker's writes do not wait. */
function copyDatabase(from: string, to: string): void {
  const database = new Database(from, { readonly: true });
  try {
    database.prepare('VACUUM INTO ?').run(to);
  } catch (error) {
    throw isDamage(error) ? badInput(damageMessage(from)) : error;
  } finally {
    database.close();
  }
  chmodSync(to, OWNER_ONLY);
}
