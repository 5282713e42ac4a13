const MIN_INTERVAL_MS = 500;
const BACKOFF = 1.5;

/** What is due in a cycle. For a `report`, the poll also describes the site. */
export type Due = 'nothing' | 'poll' | 'report';

/**
 * Runs a driver's cycles, one at a time. A poll is due every period, and more often for a while after
 * something has changed. Cycles between polls only send what is waiting to be sent.
 */
export class PollTimer {
  /** Polls come at least this often, even where the period is longer. */
  longestMs = Infinity;
  private timer: NodeJS.Timeout | undefined;
  private running = false;
  private woken = false;
  private closed = false;
  private intervalMs: number;
  private pollAtMs = 0;
  private reportAtMs = 0;

  constructor(
    private readonly periodMs: number,
    /** Must not reject. */
    private readonly cycle: (due: Due) => Promise<void>,
  ) {
    this.intervalMs = periodMs;
    this.schedule();
  }

  /** Asks for a cycle at once. */
  wake(): void {
    this.woken = true;
    this.schedule();
  }

  /** Asks for a poll soon, and for more after it. */
  hurry(): void {
    this.intervalMs = MIN_INTERVAL_MS;
    this.pollAtMs = Math.min(this.pollAtMs, performance.now() + MIN_INTERVAL_MS);
    this.schedule();
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
  }

  private schedule(): void {
    if (this.running || this.closed) return;
    clearTimeout(this.timer);
    const delayMs = this.woken ? 0 : Math.min(this.pollAtMs, this.reportAtMs) - performance.now();
    this.timer = setTimeout(() => void this.run(), Math.max(0, Math.ceil(delayMs)));
  }

  private async run(): Promise<void> {
    const now = performance.now();
    const due = now >= this.reportAtMs ? 'report' : now >= this.pollAtMs ? 'poll' : 'nothing';
    this.running = true;
    this.woken = false;
    await this.cycle(due);
    // Intervals count from the end of a cycle, so that a slow site is not polled more often.
    if (due === 'report') this.reportAtMs = performance.now() + this.periodMs;
    if (due !== 'nothing') {
      this.pollAtMs = performance.now() + Math.min(this.intervalMs, this.longestMs);
      this.intervalMs = Math.min(this.intervalMs * BACKOFF, this.periodMs);
    }
    this.running = false;
    this.schedule();
  }
}
