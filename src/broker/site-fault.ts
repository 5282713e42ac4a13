import { formatDuration, MINUTE_MS, SECOND_MS } from '../model/units.ts';

const FIRST_PAUSE_MS = 10 * SECOND_MS;
const LONGEST_PAUSE_MS = 5 * MINUTE_MS;

/** A site that could not start a job. It is paused, and then on trial, until it starts one. */
export class SiteFault {
  cause = '';
  onTrial = true;
  /** The jobs that it failed to start. The cause may lie in one of them, so a trial begins with others. */
  readonly jobIds = new Set<string>();
  private pauseMs = FIRST_PAUSE_MS / 2;

  constructor(readonly sinceMs: number) {}

  get problem(): string {
    const outlook = this.onTrial
      ? 'the next job there will show whether that is repaired'
      : `it is tried again after a pause of ${formatDuration(this.pauseMs)}`;
    return `it could not start a job: ${this.cause}; ${outlook}`;
  }

  /** Returns the length of the pause that begins now, unless one had begun already. */
  onFailedStart(jobId: string, cause: string): number | undefined {
    this.cause = cause;
    this.jobIds.add(jobId);
    if (!this.onTrial) return undefined;
    this.onTrial = false;
    return (this.pauseMs = Math.min(2 * this.pauseMs, LONGEST_PAUSE_MS));
  }
}
