import { messageOf } from '../../model/errors.ts';
import type { Receiver } from '../../model/notices.ts';
import { formatDuration, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { BrokerOptions, SendNotice } from '../broker-options.ts';
import type { UnsentNotice } from '../store/notice-store.ts';

/** A notice that fails at this age is given up. */
export const KEEP_MS = 7 * 24 * HOUR_MS;
const LONGEST_BACKOFF_MS = 10 * MINUTE_MS;
/** After failures in a row no notice is tried for a while, so a dead receiver costs little however many wait. */
const LONGEST_REST_MS = MINUTE_MS;
const STORE_RETRY_MS = 2 * SECOND_MS;

type Parts = Pick<BrokerOptions, 'store' | 'clock' | 'log' | 'onFault'>;

/** Sends one receiver's stored notices, one at a time. A notice is removed only once it has been taken. */
export class Outbox {
  private readonly closed = new AbortController();
  private sending: Promise<void> | undefined;
  private cancelWake: (() => void) | undefined;
  private failuresInARow = 0;
  private restsUntilMs = 0;
  /** Stores the result of the last try. Nothing is sent until that succeeds, or a full disk would cause repeats. */
  private storeResult: (() => void) | undefined;

  constructor(
    private readonly receiver: Receiver,
    private readonly send: SendNotice,
    private readonly parts: Parts,
  ) {}

  /** Sends what is due, and sets a timer for the rest. */
  wake(): void {
    if (this.sending || this.closed.signal.aborted) return;
    const { store, clock, onFault } = this.parts;
    this.cancelWake?.();
    try {
      this.storeResult?.();
      this.storeResult = undefined;
      const next = store.notices.next(this.receiver.key);
      if (!next) return;
      const waitMs = Math.max(next.dueMs, this.restsUntilMs) - clock.now();
      // A longer wait than was ever set means that the clock has gone back.
      if (waitMs > 0 && waitMs <= LONGEST_BACKOFF_MS) return this.wakeAfter(waitMs);
      this.sending = this.tryToSend(next).finally(() => {
        this.sending = undefined;
        this.wake();
      });
    } catch (error) {
      onFault(error);
      this.wakeAfter(STORE_RETRY_MS);
    }
  }

  /** Tries what is due without a rest first, and resolves once nothing is being sent. */
  async flush(): Promise<void> {
    this.restsUntilMs = 0;
    this.wake();
    while (this.sending) await this.sending;
  }

  close(): void {
    this.closed.abort();
    this.cancelWake?.();
  }

  private wakeAfter(delayMs: number): void {
    this.cancelWake = this.parts.clock.after(delayMs, () => this.wake());
  }

  private async tryToSend(unsent: UnsentNotice): Promise<void> {
    try {
      await this.send(this.receiver, unsent.notice, this.closed.signal);
      this.failuresInARow = this.restsUntilMs = 0;
      this.storeResult = () => this.parts.store.notices.remove(unsent.id);
    } catch (error) {
      if (!this.closed.signal.aborted) this.onFailure(unsent, messageOf(error));
    }
  }

  private onFailure({ id, notice, madeMs, tries }: UnsentNotice, cause: string): void {
    const { store, clock, log } = this.parts;
    const nowMs = clock.now();
    const delayMs = backoffMs(tries, LONGEST_BACKOFF_MS);
    const givesUp = nowMs - madeMs >= KEEP_MS;
    this.restsUntilMs = nowMs + backoffMs(this.failuresInARow++, LONGEST_REST_MS);
    this.storeResult = () =>
      givesUp ? store.notices.remove(id) : store.notices.postpone(id, nowMs + delayMs);
    const next = givesUp ? `given up after ${formatDuration(KEEP_MS)}` : 'kept for another try';
    log.warn(
      { notice: notice.id },
      `${this.receiver.label} did not take a notice (${cause}), which is ${next}`,
    );
  }
}

function backoffMs(earlierFailures: number, longestMs: number): number {
  return Math.min(SECOND_MS * 2 ** earlierFailures, longestMs);
}
