import { clamp } from '../../model/clamp.ts';

/** Questions that are all asked at the start, and again after each period, as many at a time as there is room for. */
export class Rota {
  private waiting: readonly string[] = [];
  private asked = 0;
  private dueMs: number | undefined;

  constructor(
    private readonly questions: readonly string[],
    private readonly periodMs: number,
  ) {}

  /** Those to ask now, which are `most` at most after the first time. They come again unless `onAnswered` is called. */
  next(most: number): readonly string[] {
    if (this.dueMs === undefined) return this.questions;
    if (this.waiting.length === 0 && performance.now() >= this.dueMs) this.waiting = this.questions;
    this.asked = clamp(most, 0, this.waiting.length);
    return this.waiting.slice(0, this.asked);
  }

  onAnswered(): void {
    if (this.dueMs === undefined || this.asked > 0) this.dueMs = performance.now() + this.periodMs;
    this.waiting = this.waiting.slice(this.asked);
    this.asked = 0;
  }
}
