import { SECOND_MS } from '../../model/units.ts';

const TICK_MS = 250;
/** A longer gap between two ticks means that the broker was stopped, or its machine asleep. */
const LONGEST_GAP_MS = 3 * SECOND_MS;

/** A timer that counts only the time in which the broker was running. */
export class AwakeTimer {
  private readonly interval = setInterval(() => this.tick(), TICK_MS);
  private tickedMs = Date.now();
  private awakeMs = 0;
  private hasSlept = false;

  constructor(
    private readonly limitMs = Infinity,
    private readonly onLimit?: () => void,
  ) {}

  /** Whether the broker has slept since this timer began, so that an answer may be out of date. */
  get slept(): boolean {
    return this.hasSlept || Date.now() - this.tickedMs > LONGEST_GAP_MS;
  }

  restart(): void {
    this.awakeMs = 0;
  }

  clear(): void {
    clearInterval(this.interval);
  }

  private tick(): void {
    this.hasSlept = this.slept;
    this.tickedMs = Date.now();
    if ((this.awakeMs += TICK_MS) < this.limitMs) return;
    this.clear();
    this.onLimit?.();
  }
}

/** Runs an action that can ask whether the broker has slept since it began. */
export async function withSleepDetection<T>(action: (slept: () => boolean) => Promise<T>) {
  const timer = new AwakeTimer();
  try {
    return await action(() => timer.slept);
  } finally {
    timer.clear();
  }
}
