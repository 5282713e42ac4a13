/**
 * The broker has one thread, so long work is written as a generator and run in slices. Between two
 * slices, requests are answered and reserved jobs start.
 */
import type { Clock } from './broker-options.ts';

/** A slice ends after this many jobs, or after this long. */
export const JOBS_A_SLICE = 1000;
const SLICE_MS = 40;

/** Yields wherever a slice may end: the jobs handled since the last yield, or something to wait for. */
export type Sliced<Result = void> = Generator<number | (() => Promise<unknown>), Result, unknown>;

/** Work that waits for nothing. */
export type Counted<Result = void> = Generator<number, Result, unknown>;

/** Ends the slice, and only then calls `start`. */
export function* waitFor<T>(start: () => Promise<T>): Sliced<T> {
  return (yield start) as T;
}

/** Lets a slice end only after a whole slice of this work's jobs, so that a smaller change is all or none. */
export function* inWholeSlices<Result>(work: Counted<Result>): Sliced<Result> {
  let jobs = 0;
  for (let next = work.next(); ; next = work.next()) {
    if (next.done) return next.value;
    jobs += next.value;
    if (jobs < JOBS_A_SLICE) continue;
    yield jobs;
    jobs = 0;
  }
}

export function* chunksOf<T>(items: readonly T[]): Iterable<T[]> {
  for (let at = 0; at < items.length; at += JOBS_A_SLICE) yield items.slice(at, at + JOBS_A_SLICE);
}

export class Slicer {
  private readonly waiting: (() => void)[] = [];
  private cancelTurn: (() => void) | undefined;
  private running = 0;
  private readonly awaitingIdle: (() => void)[] = [];

  constructor(private readonly clock: Clock) {}

  /** @param within runs each slice, as in a transaction. */
  async run<Result>(
    work: Sliced<Result>,
    within: <T>(slice: () => T) => T = (slice) => slice(),
  ): Promise<Result> {
    this.running++;
    try {
      for (let resume = () => work.next(); ;) {
        const last = within(() => this.slice(work, resume));
        if (last.done) return last.value;
        resume = await (typeof last.value === 'number' ? Promise.resolve() : last.value()).then(
          (value) => () => work.next(value),
          (error: unknown) => () => work.throw(error),
        );
        await this.pause();
      }
    } finally {
      if (--this.running === 0) for (const wake of this.awaitingIdle.splice(0)) wake();
      // Runs the work's own `finally` blocks, if the failure was outside it.
      work.return(undefined as never);
    }
  }

  /** Whether some work has begun and not ended. */
  get isBusy(): boolean {
    return this.running > 0;
  }

  nextIdle(): Promise<void> {
    return new Promise((resolve) => this.awaitingIdle.push(resolve));
  }

  /** However much work is under way, one slice runs in each turn of the event loop. */
  pause(): Promise<void> {
    return new Promise((resolve) => {
      this.waiting.push(resolve);
      this.schedule();
    });
  }

  /** Work that is under way stops where it is, as in a crash. */
  close(): void {
    this.cancelTurn?.();
    this.cancelTurn = () => undefined;
  }

  private slice<Result>(work: Sliced<Result>, resume: () => ReturnType<typeof work.next>) {
    const untilMs = this.clock.now() + SLICE_MS;
    for (let jobs = 0, next = resume(); ; next = work.next()) {
      if (next.done || typeof next.value !== 'number') return next;
      jobs += next.value;
      if (jobs >= JOBS_A_SLICE || this.clock.now() >= untilMs) return next;
    }
  }

  private schedule(): void {
    this.cancelTurn ??= this.clock.after(0, () => {
      this.cancelTurn = undefined;
      this.waiting.shift()?.();
      if (this.waiting.length > 0) this.schedule();
    });
  }
}
