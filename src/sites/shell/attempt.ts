import { SECOND_MS } from '../../model/units.ts';
import { RemoteAttempt } from '../polling/attempt.ts';
import type { EndReport, Launch } from '../site.ts';
import type { Poll } from './poll.ts';

/** NFS may hide what another machine has written for a minute. */
export const LATE_RECORD_MS = 65 * SECOND_MS;

/** An attempt at a site that is reached through a shell. */
export class ShellAttempt extends RemoteAttempt {
  /** An earlier launch had no effect, so it is to be launched again. */
  resend = false;
  /** Set when the broker is to take the claim: how the attempt ends if that succeeds. */
  endIfRevoked: EndReport | undefined;
  /** Its directory may have been renamed by `Workdir.keep`. */
  mayBeKept = this.recovered;
  logsFreshUntilMs = 0;
  private missing: { what: string; sinceMs: number } | undefined;

  constructor(
    launch: Launch,
    /** Its directory's name. */
    readonly key: string,
    recovered: boolean,
    /** Shared by the attempts that were started together. */
    readonly cycleNumber: number,
  ) {
    super(launch, recovered);
  }

  get launchable(): boolean {
    return (
      !this.endIfRevoked && (this.phase === 'prepared' || (this.phase === 'sent' && this.resend))
    );
  }

  markSent(): void {
    this.phase = 'sent';
    this.resend = false;
    this.found();
  }

  /** Notes that a poll did not find `what`. True once such polls have gone on for `timeoutMs`. */
  isMissing(what: string, { askedMs }: Poll, timeoutMs = LATE_RECORD_MS): boolean {
    if (this.missing?.what !== what) this.missing = { what, sinceMs: performance.now() };
    return askedMs - this.missing.sinceMs >= timeoutMs;
  }

  found(): void {
    this.missing = undefined;
  }
}
