import { clamp } from '../../model/clamp.ts';
import { MINUTE_MS } from '../../model/units.ts';

/** The period after `hurry`. */
const HURRIED_MS = 2 * MINUTE_MS;

/** Questions that are all asked at the start, and again after each period, as many at a time as there is room for. */
export class Rota {
  private waiting: readonly string[] = [];
  private asked = 0;
  private isHurried = false;
  private dueMs: number | undefined;

  constructor(
    private readonly questions: readonly string[],
    private readonly periodMs: number,
  ) {}

  /** Those to ask now, which are `most` at most after the first time. They come again unless `onAnswered` is called. */
  next(most: number): readonly string[] {
    if (this.dueMs === undefined) return this.questions;
    const soonerMs = this.isHurried ? this.periodMs - HURRIED_MS : 0;
    if (this.waiting.length === 0 && performance.now() >= this.dueMs - soonerMs) {
      this.waiting = this.questions;
      this.isHurried = false;
    }
    this.asked = clamp(most, 0, this.waiting.length);
    return this.waiting.slice(0, this.asked);
  }

  /** Has them asked again soon, since the answers seem to have changed. */
  hurry(): void {
    this.isHurried = true;
  }

  onAnswered(): void {
    if (this.dueMs === undefined || this.asked > 0) this.dueMs = performance.now() + this.periodMs;
    this.waiting = this.waiting.slice(this.asked);
    this.asked = 0;
  }
}
