import { spawn, type ChildProcess } from 'node:child_process';
import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { SECOND_MS } from '../../model/units.ts';

const DAMAGED = 65;
/** The check, as a script. Its arguments are the paths of the SQLite library and of the database. */
const SCRIPT = `
const [library, path] = process.argv.slice(1);
try {
  const database = new (require(library))(path, { readonly: true });
  if (database.pragma('quick_check(1)', { simple: true }) !== 'ok') process.exitCode = ${DAMAGED};
} catch ({ code }) {
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) process.exitCode = ${DAMAGED};
}`;
const START_WAITS_MS = SECOND_MS / 4;
/** The pause between checks, as a multiple of the last one's time. */
const REST_FACTOR = 100;

/**
 * Reads every page of a database: at once, and again when the file has changed. It does so in another
 * process, because a thread cannot be stopped within SQLite, and would delay the broker's exit.
 */
export class PageCheck {
  /** Resolves when the first check has ended, or has had a moment to. */
  readonly first: Promise<void>;
  private child: ChildProcess | undefined;
  private checkedVersion: number | undefined;
  private dueMs = Infinity;

  constructor(
    private readonly path: string,
    private readonly onDamage: () => void,
  ) {
    this.first = new Promise((resolve) => {
      setTimeout(resolve, START_WAITS_MS).unref();
      this.check(resolve);
    });
  }

  repeatIfDue(): void {
    if (performance.now() >= this.dueMs && this.version() !== this.checkedVersion) this.check();
  }

  close(): void {
    this.child?.kill('SIGKILL');
  }

  private version(): number | undefined {
    return statSync(this.path, { throwIfNoEntry: false })?.mtimeMs;
  }

  private check(onEnd?: () => void): void {
    const startMs = performance.now();
    const end = (status: number | null) => {
      if (status === DAMAGED) this.onDamage();
      this.dueMs = startMs + REST_FACTOR * (performance.now() - startMs);
      onEnd?.();
    };
    this.dueMs = Infinity;
    this.checkedVersion = this.version();
    const library = createRequire(import.meta.url).resolve('better-sqlite3');
    try {
      this.child = spawn(process.execPath, ['-e', SCRIPT, library, this.path], { stdio: 'ignore' })
        .on('error', () => undefined)
        .on('close', end);
    } catch {
      end(null);
    }
  }
}
