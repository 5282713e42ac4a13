/**
 * How the broker runs commands somewhere.
 *
 * Every attempt has a tag, which the broker records before it acts. A site runs a tag at most once,
 * whatever crashes, and can say afterwards what became of it. Calls return at once, and each `start`
 * or `recover` is answered by one `onEnd`.
 */
export interface Site {
  start(launch: Launch): void;
  /** Picks up an attempt that an earlier broker recorded at `recordedMs`. It never starts one. */
  recover(tag: string, recordedMs: number): void;
  /** Resolves once each recovered attempt has been reported, or is known to be running. */
  caughtUp(): Promise<void>;
  /** The attempt's end is on the broker's disk, so the site may drop its own records of it. */
  forget(tag: string): void;
  /** Asks the job to end, and kills it after the grace. */
  stop(tag: string): void;
  /** Lets go of the site. Its jobs run on. */
  close(): void;
}

export interface SiteListener {
  onEnd(tag: string, report: EndReport): void;
}

export interface Launch {
  readonly tag: string;
  readonly site: string;
  readonly pool: string;
  readonly command: readonly string[];
  readonly directory: string;
  readonly environment: Readonly<Record<string, string>>;
  /** Which of the pool's GPUs are the job's, counting from 0. */
  readonly gpuSlots: readonly number[];
  /** The site enforces it, with or without a broker. */
  readonly limitMs: number | undefined;
  readonly stdoutPath: string;
  readonly stderrPath: string;
}

export interface EndReport {
  /**
   * - `exited`: by itself.
   * - `limit`, `stopped`: the site ended it, at its limit or because `stop` was called.
   * - `unstarted`: it never began and now never can, so another attempt is safe.
   * - `lost`: it may have run, and its result is unknown.
   */
  readonly how: 'exited' | 'limit' | 'stopped' | 'unstarted' | 'lost';
  readonly exitCode?: number;
  readonly detail?: string;
  readonly startedMs?: number;
  readonly endedMs?: number;
}
