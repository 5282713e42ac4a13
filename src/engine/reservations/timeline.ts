import type { Resources, Tally } from '../../model/resources.ts';

// A step is four numbers in a row: when it begins, and what is free until the next one begins.
const CPUS = 1;
const MEMORY = 2;
const GPUS = 3;
const STEP = 4;

/** A change moves and copies the steps of one chunk, however long the timeline is. */
const MAX_CHUNK = 128 * STEP;
/** How many steps `earlyStart` reads at each end of a timeline, plus two for each of the pool's CPUs. */
const SEARCH_DEPTH = 1024;

interface Chunk {
  /** Not empty. */
  readonly steps: number[];
  /** Only the timeline with the same `owner` may change the steps. Others copy them first. */
  readonly owner: object;
}

/** The free resources of one pool over time. Intervals include their start and not their end. */
export class Timeline {
  /** Marks the chunks that this timeline may change. Copies share chunks until then, since most are only read. */
  private owner: object | undefined;

  private chunks: Chunk[];

  /** @param from another timeline, to make a copy of it. */
  protected constructor(from: Timeline | Chunk[]) {
    if (from instanceof Timeline) from.owner = undefined;
    this.chunks = from instanceof Timeline ? from.chunks : from;
  }

  static constant({ cpus, memoryBytes, gpus }: Resources): Timeline {
    return new Timeline([{ steps: [-Infinity, cpus, memoryBytes, gpus], owner: {} }]);
  }

  copy(): Timeline {
    return new Timeline(this);
  }

  /** Takes the resources whether or not they are free. Returns what is held. */
  take(need: Resources, startMs: number, endMs: number): Resources {
    this.add(need, startMs, endMs, -1);
    return need;
  }

  release(need: Resources, startMs: number, endMs: number): void {
    this.add(need, startMs, endMs, 1);
  }

  cpusAt(timeMs: number): number {
    const { steps } = this.chunks[this.chunkAt(timeMs)]!;
    return steps[stepAt(steps, timeMs) + CPUS]!;
  }

  /** @internal */
  freeAt(timeMs: number): Resources {
    const { steps } = this.chunks[this.chunkAt(timeMs)]!;
    const at = stepAt(steps, timeMs);
    return { cpus: steps[at + CPUS]!, memoryBytes: steps[at + MEMORY]!, gpus: steps[at + GPUS]! };
  }

  /** Writes the step that holds this time into `step`. @internal */
  readStep(timeMs: number, step: Tally & { fromMs: number; untilMs: number }): void {
    const index = this.chunkAt(timeMs);
    const { steps } = this.chunks[index]!;
    const at = stepAt(steps, timeMs);
    step.fromMs = steps[at]!;
    step.untilMs = steps[at + STEP] ?? this.chunks[index + 1]?.steps[0] ?? Infinity;
    step.cpus = steps[at + CPUS]!;
    step.memoryBytes = steps[at + MEMORY]!;
    step.gpus = steps[at + GPUS]!;
  }

  /** Lowers the amounts to what is free at the start and throughout the interval. @internal */
  lowerToFree(free: Tally, startMs: number, endMs: number): void {
    const { chunks } = this;
    let index = this.chunkAt(startMs);
    for (let at = stepAt(chunks[index]!.steps, startMs); index < chunks.length; index++, at = 0) {
      const { steps } = chunks[index]!;
      for (; at < steps.length; at += STEP) {
        if (steps[at]! >= endMs && steps[at]! > startMs) return;
        free.cpus = Math.min(free.cpus, steps[at + CPUS]!);
        free.memoryBytes = Math.min(free.memoryBytes, steps[at + MEMORY]!);
        free.gpus = Math.min(free.gpus, steps[at + GPUS]!);
      }
    }
  }

  fits(need: Resources, startMs: number, endMs: number): boolean {
    return this.firstShortageMs(need, startMs, endMs) === undefined;
  }

  /** The first time in the interval at which the need does not fit, if there is one. @internal */
  firstShortageMs(need: Resources, startMs: number, endMs: number): number | undefined {
    const { chunks } = this;
    let index = this.chunkAt(startMs);
    for (let at = stepAt(chunks[index]!.steps, startMs); index < chunks.length; index++, at = 0) {
      const { steps } = chunks[index]!;
      for (; at < steps.length; at += STEP) {
        if (steps[at]! >= endMs) return undefined;
        if (!hasRoom(steps, at, need)) return Math.max(startMs, steps[at]!);
      }
    }
    return undefined;
  }

  /**
   * The first time from `fromMs` at which the need fits for the whole duration; `Infinity` if never. To learn
   * how far an existing slot could move up, pass its start as `heldFromMs`; it need not be released first.
   */
  earliestStart(
    need: Resources,
    durationMs: number,
    fromMs: number,
    heldFromMs = Infinity,
  ): number {
    return Math.min(this.search(need, durationMs, fromMs, heldFromMs, Infinity)!, heldFromMs);
  }

  /**
   * As `earliestStart`, but `Infinity` if that is after `lastMs`. In a very long timeline it reads only the
   * first and last steps, so it may miss a gap in the middle. @internal
   */
  earlyStart(need: Resources, durationMs: number, fromMs: number, lastMs = Infinity): number {
    const { chunks } = this;
    const depth = SEARCH_DEPTH + 2 * Math.max(0, chunks.at(-1)!.steps.at(CPUS - STEP)!);
    // A search that gets this far has no start by `lastMs`, or has found one.
    const untilMs = lastMs + Math.max(1, durationMs);
    let startMs = this.search(need, durationMs, fromMs, untilMs, depth);
    if (startMs === undefined) {
      let index = this.chunkAt(lastMs);
      for (let left = depth * STEP; index > 0 && left > 0;) left -= chunks[--index]!.steps.length;
      const laterMs = Math.max(fromMs, chunks[index]!.steps[0]!);
      startMs = this.search(need, durationMs, laterMs, untilMs, Infinity)!;
    }
    return startMs <= lastMs ? startMs : Infinity;
  }

  /** Drops the past. Nothing before this time may be taken or released afterwards. */
  forgetBefore(timeMs: number): void {
    const index = this.chunkAt(timeMs);
    const at = stepAt(this.chunks[index]!.steps, timeMs);
    if (index === 0 && at === 0) return;
    const steps = this.stepsToChange(index);
    steps.splice(0, at);
    steps[0] = -Infinity;
    if (index > 0) this.chunks.splice(0, index);
  }

  /** The first start that fits, treating time from `untilMs` as free. Undefined if none is found in `mostSteps`. */
  private search(
    need: Resources,
    durationMs: number,
    fromMs: number,
    untilMs: number,
    mostSteps: number,
  ): number | undefined {
    const { chunks } = this;
    let startMs = fromMs;
    let blocked = false;
    let read = 0;
    let index = this.chunkAt(fromMs);
    for (let at = stepAt(chunks[index]!.steps, fromMs); index < chunks.length; index++, at = 0) {
      const { steps } = chunks[index]!;
      for (; at < steps.length; at += STEP, read++) {
        const stepMs = steps[at]!;
        if (blocked) startMs = stepMs;
        if (stepMs >= startMs + durationMs || stepMs >= untilMs) return startMs;
        blocked = !hasRoom(steps, at, need);
        if (blocked && read > mostSteps) return undefined;
      }
    }
    return blocked ? Infinity : startMs;
  }

  private add(need: Resources, startMs: number, endMs: number, sign: 1 | -1): void {
    if (endMs <= startMs) return;
    const { cpus, memoryBytes, gpus } = need;
    if (endMs < Infinity) this.splitAt(endMs);
    this.splitAt(startMs);
    const { chunks } = this;
    for (let index = this.chunkAt(startMs); index < chunks.length; index++) {
      if (chunks[index]!.steps[0]! >= endMs) break;
      const steps = this.stepsToChange(index);
      for (let at = stepAt(steps, startMs); at < steps.length && steps[at]! < endMs; at += STEP) {
        steps[at + CPUS]! += sign * cpus;
        steps[at + MEMORY]! += sign * memoryBytes;
        steps[at + GPUS]! += sign * gpus;
      }
    }
    if (endMs < Infinity) this.mergeIfLevel(endMs);
    this.mergeIfLevel(startMs);
  }

  private stepsToChange(index: number): number[] {
    if (!this.owner) [this.owner, this.chunks] = [{}, this.chunks.slice()];
    const { owner, chunks } = this;
    if (chunks[index]!.owner !== owner)
      chunks[index] = { steps: chunks[index]!.steps.slice(), owner };
    return chunks[index]!.steps;
  }

  private chunkAt(timeMs: number): number {
    const { chunks } = this;
    let low = 0;
    let high = chunks.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (chunks[middle]!.steps[0]! <= timeMs) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Makes a step begin at exactly this time. */
  private splitAt(timeMs: number): void {
    const index = this.chunkAt(timeMs);
    const steps = this.stepsToChange(index);
    const at = stepAt(steps, timeMs);
    if (steps[at] === timeMs) return;
    steps.splice(at + STEP, 0, timeMs, steps[at + CPUS]!, steps[at + MEMORY]!, steps[at + GPUS]!);
    if (steps.length > MAX_CHUNK)
      this.chunks.splice(index + 1, 0, { steps: steps.splice(MAX_CHUNK / 2), owner: this.owner! });
  }

  /** Removes the step that begins at this time, if it equals the one before it. */
  private mergeIfLevel(timeMs: number): void {
    const index = this.chunkAt(timeMs);
    const steps = this.stepsToChange(index);
    const at = stepAt(steps, timeMs);
    const earlier = at > 0 ? steps : this.chunks[index - 1]?.steps;
    if (!earlier) return;
    const before = (at > 0 ? at : earlier.length) - STEP;
    for (let field = CPUS; field <= GPUS; field++)
      if (steps[at + field] !== earlier[before + field]) return;
    steps.splice(at, STEP);
    if (steps.length === 0) this.chunks.splice(index, 1);
  }
}

function stepAt(steps: readonly number[], timeMs: number): number {
  let low = 0;
  let high = steps.length / STEP - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (steps[middle * STEP]! <= timeMs) low = middle;
    else high = middle - 1;
  }
  return low * STEP;
}

function hasRoom(steps: readonly number[], at: number, need: Resources): boolean {
  return (
    need.cpus <= steps[at + CPUS]! &&
    need.memoryBytes <= steps[at + MEMORY]! &&
    need.gpus <= steps[at + GPUS]!
  );
}
