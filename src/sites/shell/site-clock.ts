import { SECOND_MS } from '../../model/units.ts';
import type { Poll } from './poll.ts';

/** A smaller difference may be only the time that a reply takes to arrive. */
const TOLERANCE_MS = 2 * SECOND_MS;
const POLLS_COMPARED = 3;

/** Puts a site's times on the broker's clock. A time gives the same result from poll to poll, unless a clock is set. */
export class SiteClock {
  private offsetMs = 0;
  private seenMs: number[] = [];

  compare({ nowMs, siteNowMs }: Pick<Poll, 'nowMs' | 'siteNowMs'>): void {
    this.seenMs = [...this.seenMs, nowMs - siteNowMs].slice(-POLLS_COMPARED);
    // A slow reply only ever adds to the difference.
    const offsetMs = Math.round(Math.min(...this.seenMs));
    if (Math.abs(offsetMs - this.offsetMs) > TOLERANCE_MS) this.offsetMs = offsetMs;
  }

  /** Undefined for NaN. */
  ours(siteMs: number): number | undefined {
    return Number.isNaN(siteMs) ? undefined : Math.round(siteMs + this.offsetMs);
  }
}
