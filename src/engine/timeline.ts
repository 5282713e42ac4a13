import type { Resources } from '../model/resources.ts';

// A step is four numbers in a row: when it begins, and what is free until the next one begins.
const CPUS = 1;
const MEMORY = 2;
const GPUS = 3;
const STEP = 4;

/** The free resources of one pool over time. Intervals include their start and not their end. */
export class Timeline {
  /** A copy shares its original's steps until one of them changes, since most copies are only read. */
  private sharesSteps = false;

  private constructor(
    private steps: Float64Array,
    private length: number,
  ) {}

  static constant({ cpus, memoryBytes, gpus }: Resources): Timeline {
    return new Timeline(Float64Array.of(-Infinity, cpus, memoryBytes, gpus), STEP);
  }

  copy(): Timeline {
    const copy = new Timeline(this.steps, this.length);
    this.sharesSteps = copy.sharesSteps = true;
    return copy;
  }

  /** Takes the resources whether or not they are free. */
  take(need: Resources, startMs: number, endMs: number): void {
    this.add(need, startMs, endMs, -1);
  }

  release(need: Resources, startMs: number, endMs: number): void {
    this.add(need, startMs, endMs, 1);
  }

  cpusAt(timeMs: number): number {
    return this.steps[this.stepAt(timeMs) + CPUS]!;
  }

  /** @internal */
  freeAt(timeMs: number): Resources {
    const { steps } = this;
    const at = this.stepAt(timeMs);
    return { cpus: steps[at + CPUS]!, memoryBytes: steps[at + MEMORY]!, gpus: steps[at + GPUS]! };
  }

  fits(need: Resources, startMs: number, endMs: number): boolean {
    for (let at = this.stepAt(startMs); at < this.length && this.steps[at]! < endMs; at += STEP) {
      if (!this.hasRoom(at, need)) return false;
    }
    return true;
  }

  /**
   * The first time from `fromMs` at which the need fits for the whole duration; `Infinity` if never.
   * A job that already holds a slot here passes its start as `heldFromMs`, and so learns how far it
   * could move up without giving the slot back first.
   */
  earliestStart(
    need: Resources,
    durationMs: number,
    fromMs: number,
    heldFromMs = Infinity,
  ): number {
    const { steps, length } = this;
    let startMs = fromMs;
    for (let at = this.stepAt(fromMs); at < length; at += STEP) {
      const stepMs = steps[at]!;
      if (stepMs >= startMs + durationMs || stepMs >= heldFromMs) break;
      if (!this.hasRoom(at, need)) startMs = at + STEP < length ? steps[at + STEP]! : Infinity;
    }
    return Math.min(startMs, heldFromMs);
  }

  /** Drops the past. Nothing before this time may be taken or released afterwards. */
  forgetBefore(timeMs: number): void {
    const at = this.stepAt(timeMs);
    if (at === 0) return;
    this.ownSteps();
    this.steps.copyWithin(0, at, this.length);
    this.steps[0] = -Infinity;
    this.length -= at;
  }

  private ownSteps(): void {
    if (this.sharesSteps) this.steps = this.steps.slice(0, this.length + 16 * STEP);
    this.sharesSteps = false;
  }

  private hasRoom(at: number, need: Resources): boolean {
    const { steps } = this;
    return (
      need.cpus <= steps[at + CPUS]! &&
      need.memoryBytes <= steps[at + MEMORY]! &&
      need.gpus <= steps[at + GPUS]!
    );
  }

  private add(need: Resources, startMs: number, endMs: number, sign: 1 | -1): void {
    if (endMs <= startMs) return;
    this.ownSteps();
    const first = this.splitAt(startMs);
    const end = endMs === Infinity ? this.length : this.splitAt(endMs);
    this.shift(first + CPUS, end, sign * need.cpus);
    this.shift(first + MEMORY, end, sign * need.memoryBytes);
    this.shift(first + GPUS, end, sign * need.gpus);
    this.mergeIfLevel(end);
    this.mergeIfLevel(first);
  }

  private shift(first: number, end: number, change: number): void {
    if (change === 0) return;
    const { steps } = this;
    for (let at = first; at < end; at += STEP) steps[at]! += change;
  }

  private stepAt(timeMs: number): number {
    let low = 0;
    let high = this.length / STEP - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.steps[middle * STEP]! <= timeMs) low = middle;
      else high = middle - 1;
    }
    return low * STEP;
  }

  /** Makes a step begin at exactly this time. */
  private splitAt(timeMs: number): number {
    const at = this.stepAt(timeMs);
    if (this.steps[at] === timeMs) return at;
    if (this.length === this.steps.length) {
      const grown = new Float64Array(2 * this.length + 16 * STEP);
      grown.set(this.steps);
      this.steps = grown;
    }
    this.steps.copyWithin(at + STEP, at, this.length);
    this.length += STEP;
    this.steps[at + STEP] = timeMs;
    return at + STEP;
  }

  private mergeIfLevel(at: number): void {
    if (at === 0 || at >= this.length) return;
    const { steps } = this;
    for (let field = CPUS; field <= GPUS; field++) {
      if (steps[at + field] !== steps[at - STEP + field]) return;
    }
    steps.copyWithin(at, at + STEP, this.length);
    this.length -= STEP;
  }
}
