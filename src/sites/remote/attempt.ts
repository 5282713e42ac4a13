import type { EndReport, Launch } from '../site.ts';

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
  stopping = false;
  startedMs: number | undefined;
  logsFreshUntilMs = 0;
  /** Ends its transfers, other than of logs. */
  readonly transfers = new AbortController();
  private missingSinceMs: number | undefined;

  constructor(
    readonly launch: Launch,
    /** Its directory's name. */
    readonly key: string,
    readonly recovered: boolean,
    /** Shared by the attempts that were started together. */
    readonly tick: number,
  ) {
    this.phase = recovered ? 'sent' : launch.files?.inputs.length ? 'new' : 'uploaded';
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

  /** Notes that there is no sign of it. True once that has been so, look after look, for `patienceMs`. */
  missingFor(patienceMs: number): boolean {
    const now = performance.now();
    return now - (this.missingSinceMs ??= now) >= patienceMs;
  }

  found(): void {
    this.missingSinceMs = undefined;
  }
}
