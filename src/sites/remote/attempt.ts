import { SECOND_MS } from '../../model/units.ts';
import { LogCopy } from '../files/log-copy.ts';
import type { EndReport, Launch } from '../site.ts';
import type { Look } from './look.ts';

/** NFS may hide what another machine has written for a minute. */
export const LATE_RECORD_MS = 65 * SECOND_MS;

/** What a remote site knows of one attempt, and means to do about it. */
export class Attempt {
  /**
   * - `new`, `uploading`, `uploaded`: it has no directory yet.
   * - `prepared`: it has one, and nothing that could run it has been sent.
   * - `sent`: it may have been launched, so only the site can say what became of it.
   * - `ending`: its logs and outputs are on their way.
   */
  phase: 'new' | 'uploading' | 'uploaded' | 'prepared' | 'sent' | 'ending';
  /** An earlier launch came to nothing. */
  resend = false;
  /** Set when we want the claim: how the attempt ends if we get it. */
  verdict: EndReport | undefined;
  startedMs: number | undefined;
  logsFreshUntilMs = 0;
  readonly logs: { readonly out: LogCopy; readonly err: LogCopy };
  /** Ends its transfers, other than of logs. */
  readonly transfers = new AbortController();
  readonly stop = new AbortController();
  private missing: { what: string; sinceMs: number } | undefined;

  constructor(
    readonly launch: Launch,
    /** Its directory's name. */
    readonly key: string,
    readonly recovered: boolean,
    /** Shared by the attempts that were started together. */
    readonly tick: number,
  ) {
    this.phase = recovered ? 'sent' : launch.files?.inputs.length ? 'new' : 'uploaded';
    this.logs = {
      out: new LogCopy(launch.stdoutPath, recovered),
      err: new LogCopy(launch.stderrPath, recovered),
    };
  }

  get stopping(): boolean {
    return this.stop.signal.aborted;
  }

  get unprepared(): boolean {
    return ['new', 'uploading', 'uploaded'].includes(this.phase);
  }

  get launchable(): boolean {
    return !this.verdict && (this.phase === 'prepared' || (this.phase === 'sent' && this.resend));
  }

  markSent(): void {
    this.phase = 'sent';
    this.resend = false;
    this.found();
  }

  /** Notes that a look found no sign of `what`. True if it began `patienceMs` after the first such look ended. */
  lacks(what: string, { askedMs }: Look, patienceMs = LATE_RECORD_MS): boolean {
    if (this.missing?.what !== what) this.missing = { what, sinceMs: performance.now() };
    return askedMs - this.missing.sinceMs >= patienceMs;
  }

  found(): void {
    this.missing = undefined;
  }
}
