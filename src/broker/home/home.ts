import { randomBytes } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import type Database from 'better-sqlite3';
import { addressPath, runningAddress, tokenPath, type Address } from '../../api/home.ts';
import { badInput, GridlarkError, messageOf } from '../../model/errors.ts';
import { lockPathIn, tryLock } from './lock.ts';
import { explainStorageError, requireSafeToOpen } from '../store/database.ts';

export const OWNER_ONLY = 0o600;

/** The bytes in a database's header that show a write-ahead log. A backup's header lacks them. */
const LIVE_MARK = { offset: 18, bytes: Buffer.of(2, 2) };

export const databasePathIn = (home: string) => join(home, 'gridlark.db');

export const logDirectoryIn = (home: string) => join(home, 'logs');

/** A broker's directory, which one process holds at a time. */
export class Home {
  readonly directory: string;
  readonly databasePath: string;
  readonly logDirectory: string;
  readonly spoolDirectory: string;
  readonly forwardedDirectory: string;
  readonly lockPath: string;
  private readonly lock: Database.Database;
  /** The database's descriptor. It stays open, because to close any descriptor of a file drops SQLite's locks on it. */
  private readonly databaseFile: number;
  /** The inodes of the files that this process has open, by path. */
  private readonly inodes = new Map<string, bigint | undefined>();
  private address: Address | undefined;

  constructor(directory: string) {
    this.directory = resolve(directory);
    this.databasePath = databasePathIn(this.directory);
    this.logDirectory = logDirectoryIn(this.directory);
    this.spoolDirectory = join(this.directory, 'spool');
    this.forwardedDirectory = join(this.directory, 'forwarded');
    this.lockPath = lockPathIn(this.directory);
    requireSafeToOpen(this.databasePath);
    try {
      mkdirSync(this.logDirectory, { recursive: true, mode: 0o700 });
      // It holds users' environments. SQLite gives its side files the same mode.
      this.databaseFile = openSync(this.databasePath, 'a+', OWNER_ONLY);
    } catch (error) {
      throw badInput(`cannot keep a broker's files in ${this.directory}: ${messageOf(error)}`);
    }
    try {
      this.lock = takeLock(this.directory);
    } catch (error) {
      closeSync(this.databaseFile);
      throw explainStorageError(error, this.databasePath);
    }
    for (const path of [this.databasePath, this.lockPath]) this.inodes.set(path, inodeOf(path));
    rmSync(addressPath(this.directory), { force: true });
  }

  /** A file that has been deleted or replaced since this process opened it. Call it with the store open. */
  replacedFile(): string | undefined {
    const log = `${this.databasePath}-wal`;
    if (!this.inodes.has(log)) this.inodes.set(log, inodeOf(log));
    const mark = Buffer.alloc(LIVE_MARK.bytes.length);
    readSync(this.databaseFile, mark, 0, mark.length, LIVE_MARK.offset);
    // A file that is emptied or copied over keeps its inode.
    if (!mark.equals(LIVE_MARK.bytes)) return this.databasePath;
    return [this.databasePath, log, this.lockPath].find((path) => !this.isOwn(path));
  }

  /** The owner's token. It is made at the first start, and again if its file is deleted. */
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
    const address = { url, pid: process.pid, host: hostname(), grid };
    writeWhole(addressPath(this.directory), `${JSON.stringify(address)}\n`);
    this.address = address;
  }

  /** Publishes again if the file was deleted, or the host has a new name, as a laptop's may on each network. */
  keepPublished(): void {
    const { address } = this;
    if (!address || (address.host === hostname() && existsSync(addressPath(this.directory))))
      return;
    try {
      this.publish(address.url, address.grid);
    } catch {
      // The next call tries again.
    }
  }

  /** The port that a listener last had, or 0. */
  lastPort(listener: string): number {
    const text = readFileSync(this.portPath(listener), { encoding: 'utf8', flag: 'a+' });
    return /^\d+$/.test(text.trim()) && Number(text) < 2 ** 16 ? Number(text) : 0;
  }

  keepPort(listener: string, port: number): void {
    writeWhole(this.portPath(listener), `${port}\n`);
  }

  /** Gives up the home. Call it after the store is closed. */
  release(): void {
    if (!this.lock.open) return;
    try {
      // If the home was deleted, the address there now is another broker's.
      if (this.isOwn(this.lockPath) || runningAddress(this.directory)?.pid === process.pid)
        rmSync(addressPath(this.directory), { force: true });
    } finally {
      this.lock.close();
      closeSync(this.databaseFile);
    }
  }

  private isOwn(path: string): boolean {
    return inodeOf(path) === this.inodes.get(path);
  }

  private portPath(listener: string): string {
    return join(this.directory, `${listener}.port`);
  }
}

function inodeOf(path: string): bigint | undefined {
  try {
    return statSync(path, { bigint: true }).ino;
  } catch {
    return undefined;
  }
}

function takeLock(directory: string): Database.Database {
  const lock = tryLock(directory);
  if (lock) return lock;
  const address = runningAddress(directory);
  const which = address ? ` (process ${address.pid}, at ${address.url})` : '';
  throw new GridlarkError(
    'conflict',
    `another broker is already running in ${directory}${which}; stop it first, or use another directory`,
  );
}

function writeWhole(path: string, text: string): void {
  writeFileSync(`${path}.new`, text, { mode: OWNER_ONLY, flush: true });
  renameSync(`${path}.new`, path);
}
