import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import Database from 'better-sqlite3';
import { addressPath, runningAddress, tokenPath, type Address } from '../api/home.ts';
import { badInput, GridlarkError, messageOf, systemCode } from '../model/errors.ts';

export const OWNER_ONLY = 0o600;

export const databasePathIn = (home: string) => join(home, 'gridlark.db');

export const logDirectoryIn = (home: string) => join(home, 'logs');

/** A broker's directory, which one process holds at a time. */
export class Home {
  readonly directory: string;
  readonly databasePath: string;
  readonly logDirectory: string;
  readonly spoolDirectory: string;
  readonly forwardedDirectory: string;
  private readonly lock: Database.Database;

  constructor(directory: string) {
    this.directory = resolve(directory);
    this.databasePath = databasePathIn(this.directory);
    this.logDirectory = logDirectoryIn(this.directory);
    this.spoolDirectory = join(this.directory, 'spool');
    this.forwardedDirectory = join(this.directory, 'forwarded');
    try {
      mkdirSync(this.logDirectory, { recursive: true, mode: 0o700 });
      // It holds users' environments. SQLite gives its side files the same mode.
      closeSync(openSync(this.databasePath, 'a', OWNER_ONLY));
    } catch (error) {
      throw badInput(`cannot keep a broker's files in ${this.directory}: ${messageOf(error)}`);
    }
    this.lock = takeLock(this.directory);
    rmSync(addressPath(this.directory), { force: true });
  }

  /** Made at the first start, and again if its file is deleted. */
  ownerToken(): string {
    const path = tokenPath(this.directory);
    const token = readFileSync(path, { encoding: 'utf8', flag: 'a+' }).trim();
    if (token) {
      chmodSync(path, OWNER_ONLY);
      return token;
    }
    const fresh = randomBytes(32).toString('base64url');
    writeWhole(path, `${fresh}\n`);
    return fresh;
  }

  /** Lets clients on this machine find the broker. */
  publish(url: string, grid: string | undefined): void {
    const address: Address = { url, pid: process.pid, grid };
    writeWhole(addressPath(this.directory), `${JSON.stringify(address)}\n`);
  }

  /** The port that a listener last had, or 0. */
  lastPort(listener: string): number {
    const text = readFileSync(this.portPath(listener), { encoding: 'utf8', flag: 'a+' });
    return /^\d+$/.test(text.trim()) && Number(text) < 2 ** 16 ? Number(text) : 0;
  }

  keepPort(listener: string, port: number): void {
    writeWhole(this.portPath(listener), `${port}\n`);
  }

  release(): void {
    rmSync(addressPath(this.directory), { force: true });
    this.lock.close();
  }

  private portPath(listener: string): string {
    return join(this.directory, `${listener}.port`);
  }
}

/** SQLite's lock is the kernel's, so it ends with its process however that ends, and cannot go stale. */
function takeLock(directory: string): Database.Database {
  const lock = new Database(join(directory, 'lock'), { timeout: 500 });
  try {
    return lock.exec('BEGIN EXCLUSIVE');
  } catch (error) {
    lock.close();
    if (systemCode(error) !== 'SQLITE_BUSY') throw error;
    const address = runningAddress(directory);
    const which = address ? ` (process ${address.pid}, at ${address.url})` : '';
    throw new GridlarkError(
      'conflict',
      `another broker is already running in ${directory}${which}; stop it first, or use another directory`,
    );
  }
}

function writeWhole(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: OWNER_ONLY, flush: true });
  renameSync(`${path}.new`, path);
}
