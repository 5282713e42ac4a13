/** Simulated time. Events at one instant happen in the order in which they were set. */
export class Timeline {
  nowMs = Date.UTC(2030, 0);
  trace = [];
  #startMs = this.nowMs;
  #events = [];

  /** Returns a function that cancels the event. */
  after(delayMs, action) {
    const event = { atMs: this.nowMs + Math.max(0, Math.ceil(delayMs)), action };
    this.#events.splice(this.#events.findLastIndex(({ atMs }) => atMs <= event.atMs) + 1, 0, event);
    return () => (event.action = undefined);
  }

  every(periodMs, action) {
    this.after(periodMs, () => (action(), this.every(periodMs, action)));
  }

  async run(durationMs, isDone = () => false) {
    const endMs = this.nowMs + durationMs;
    let atThisInstant = 0;
    while (this.#events[0]?.atMs <= endMs) {
      const { atMs, action } = this.#events.shift();
      if (atMs > this.nowMs && isDone()) return;
      atThisInstant = atMs > this.nowMs ? 0 : atThisInstant + 1;
      if (atThisInstant > 10_000) throw new Error('the broker spins, and time stands still');
      this.nowMs = atMs;
      action?.();
      // A tick that is queued from a microtask runs once all of the broker's promises have settled.
      await new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
    }
  }

  note(text) {
    this.trace.push(`${((this.nowMs - this.#startMs) / 1000).toFixed(3)} ${text}`);
  }
}
