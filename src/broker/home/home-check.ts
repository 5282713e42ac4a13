import { existsSync } from 'node:fs';
import type { Logger } from 'pino';
import { SECOND_MS } from '../../model/units.ts';
import type { Home } from './home.ts';
import { damageMessage, explainStorageError, isDamage } from '../store/database.ts';
import { PageCheck } from '../store/page-check.ts';

const CHECK_EVERY_MS = SECOND_MS;

/** Why a broker must accept no work. */
export interface HomeProblem {
  /** The cause with no path, for anyone who can reach the port. */
  readonly summary: string;
  /** The cause with the path and the remedy. */
  readonly message: string;
}

/** Notices when the files of a running broker are deleted, replaced or damaged, and says so once. */
export class HomeCheck {
  private readonly pages: PageCheck;
  private readonly timer: NodeJS.Timeout;
  private damaged = false;
  private told: string | undefined;

  constructor(
    private readonly home: Home,
    private readonly log: Logger,
  ) {
    this.pages = new PageCheck(home.databasePath, () => this.onDamage());
    this.timer = setInterval(() => {
      if (this.problem()) return;
      home.keepPublished();
      this.pages.repeatIfDue();
    }, CHECK_EVERY_MS).unref();
  }

  /** Resolves once every page has been read, or the database has proved too large to wait for. */
  ready(): Promise<void> {
    return this.pages.first;
  }

  /** The present problem, if any. It costs a few calls of `stat`. */
  problem(): HomeProblem | undefined {
    const problem = this.find();
    if (problem && problem.message !== this.told) this.log.error(problem.message);
    if (!problem && this.told)
      this.log.info('the cause is gone, and the broker accepts jobs again');
    this.told = problem?.message;
    return problem;
  }

  /** The problem, if this error is SQLite's report of damage. */
  problemIn(error: unknown): HomeProblem | undefined {
    return isDamage(error) ? this.onDamage() : undefined;
  }

  /** Adds the path and the remedy to an error of a full disk. */
  explain<Failure>(error: Failure): Failure {
    return explainStorageError(error, this.home.databasePath) as Failure;
  }

  close(): void {
    clearInterval(this.timer);
    this.pages.close();
  }

  /** Notes that the database is damaged. Only a restart clears that, since a damaged page may have been read. */
  private onDamage(): HomeProblem | undefined {
    this.damaged = true;
    return this.problem();
  }

  private find(): HomeProblem | undefined {
    const { home } = this;
    const refusal = 'so the broker accepts no jobs';
    const restore = `stop the broker (process ${process.pid}) and serve a copy of a backup, or a new home`;
    if (!existsSync(home.directory)) {
      const message = `the broker's home ${home.directory} is gone, ${refusal}; if it was moved, move it back, or else ${restore}`;
      return { summary: 'the home is gone', message };
    }
    const replaced = home.replacedFile();
    if (replaced === home.lockPath) {
      const message = `${replaced} was deleted or replaced, ${refusal}; restart it`;
      return { summary: 'the lock file was deleted or replaced', message };
    }
    if (replaced) {
      const message = `${replaced} was deleted or replaced, ${refusal}; if it was moved, move it back, or else ${restore}`;
      return { summary: 'the database was deleted or replaced', message };
    }
    if (this.damaged)
      return { summary: 'the database is damaged', message: damageMessage(home.databasePath) };
    const missing = [home.spoolDirectory, home.logDirectory].find(
      (path) => !existsSync(`${path}/`),
    );
    if (!missing) return undefined;
    const message = `${missing} is missing, ${refusal}; make it again with "mkdir -m 700", or restart the broker`;
    return { summary: 'a directory of the home is missing', message };
  }
}
