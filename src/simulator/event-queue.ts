import TinyQueue from 'tinyqueue';

export interface TimedEvent {
  readonly atMs: number;
  /** The position of the job in its file, or of the pool in its grid. It breaks ties. */
  readonly index: number;
}

/** The simulator's future events, earliest first. */
export class EventQueue<Event extends TimedEvent> {
  private readonly heap = new TinyQueue<Event>([], (a, b) => a.atMs - b.atMs || a.index - b.index);

  get nextMs(): number {
    return this.heap.peek()?.atMs ?? Infinity;
  }

  add(event: Event): void {
    this.heap.push(event);
  }

  /** Removes and returns the earliest event, if it is due. */
  takeDue(nowMs: number): Event | undefined {
    return this.nextMs <= nowMs ? this.heap.pop() : undefined;
  }
}
