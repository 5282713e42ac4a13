const QUICKEST_MS = 500;
const SLOWING = 1.5;

/**
 * Runs a site's rounds, one at a time. A look at the site is due every period, and more often for a
 * while after something has changed. Rounds between looks only send what is waiting to be sent.
 */
export class Cadence {
  private timer: NodeJS.Timeout | undefined;
  private running = false;
  private woken = false;
  private closed = false;
  private gapMs: number;
  private lookAtMs = 0;
  private reportAtMs = 0;

  constructor(
    private readonly periodMs: number,
    /** Must not reject. */
    private readonly round: (due: 'nothing' | 'look' | 'report') => Promise<void>,
  ) {
    this.gapMs = periodMs;
    this.schedule();
  }

  /** Asks for a round at once. */
  wake(): void {
    this.woken = true;
    this.schedule();
  }

  /** Asks for a look soon, and for more after it. */
  hurry(): void {
    this.gapMs = QUICKEST_MS;
    this.lookAtMs = Math.min(this.lookAtMs, performance.now() + QUICKEST_MS);
    this.schedule();
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
  }

  private schedule(): void {
    if (this.running || this.closed) return;
    clearTimeout(this.timer);
    const delayMs = this.woken ? 0 : Math.min(this.lookAtMs, this.reportAtMs) - performance.now();
    this.timer = setTimeout(() => void this.run(), Math.max(0, Math.ceil(delayMs)));
  }

  private async run(): Promise<void> {
    const now = performance.now();
    const due = now >= this.reportAtMs ? 'report' : now >= this.lookAtMs ? 'look' : 'nothing';
    this.running = true;
    this.woken = false;
    await this.round(due);
    // Gaps count from the end of a round, so that a slow site is not pressed harder.
    if (due === 'report') this.reportAtMs = performance.now() + this.periodMs;
    if (due !== 'nothing') {
      this.lookAtMs = performance.now() + this.gapMs;
      this.gapMs = Math.min(this.gapMs * SLOWING, this.periodMs);
    }
    this.running = false;
    this.schedule();
  }
}
